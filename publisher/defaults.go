package publisher

import (
	"context"
	"errors"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
)

// Defaults are the methods of a Publisher whose address is in the settings, and that has nothing to set up or remove.
type Defaults struct{}

var errNoBucket = errors.New("--delete-bucket requires the issuer's --bucket")

// Locate implements Publisher.
func (Defaults) Locate(_ context.Context, hints Hints) (Location, error) {
	return hints.Configured, nil
}

// BeginTeardown implements Publisher.
func (Defaults) BeginTeardown(_ context.Context, _ *plan.Recorder, options TeardownOptions) error {
	if options.DeleteBucket {
		return errNoBucket
	}
	return nil
}

// CheckRemovable implements Publisher.
func (Defaults) CheckRemovable(context.Context, Location) error { return errNoBucket }

// HasAddress implements Publisher.
func (Defaults) HasAddress(string) bool { return false }

// Dismantle implements Publisher.
func (Defaults) Dismantle(_ context.Context, recorder *plan.Recorder, teardown Teardown) error {
	recorder.Keepf("the domain %s: keep it for as long as any role names it", teardown.Location.Issuer.Hostname())
	return nil
}

// SiteDefaults are the methods of a Site that has no cache, no certificate and no advice of its own.
type SiteDefaults struct{}

// Resume implements Site.
func (SiteDefaults) Resume(context.Context, ledger.Ledger, ledger.ProviderTags) {}

// Settle implements Site.
func (SiteDefaults) Settle(context.Context, *plan.Recorder, ledger.Ledger, bool) error { return nil }

// ReadBackTimeout implements Site.
func (SiteDefaults) ReadBackTimeout(context.Context, *plan.Recorder, ledger.Ledger, error) time.Duration {
	return SettleTime
}

// Advice implements Site.
func (SiteDefaults) Advice(_ *plan.Recorder, _ ledger.Ledger, err error) string {
	return readback.Advice(err)
}

// Describe implements Site.
func (SiteDefaults) Describe(ledger.Ledger, []string) Description { return Description{} }

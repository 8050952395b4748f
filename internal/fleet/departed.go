package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/store"
)

// errNoIssuer means that a Cluster never got as far as a ledger.
var errNoIssuer = errors.New("has no issuer")

// settingsFromLedger returns a member's settings from its ledger alone, as its Secrets and its AWSCluster may be gone.
func (f *Fleet) settingsFromLedger(ctx context.Context, c *capi.Cluster) (*setup.Setup, error) {
	l, err := f.readLedger(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	if c.UID != "" && c.UID != l.Member.UID && l.Destroyed.IsSet() {
		return nil, fmt.Errorf("the Cluster %s %w: the last of this name was destroyed", c.Name, errNoIssuer)
	}
	m := f.bareMember(c)
	if f.config.ClusterBuckets {
		address, err := url.Parse(l.Issuer)
		if err != nil || len(l.Member.Identities) == 0 {
			return nil, fmt.Errorf("the ledger of %s names no bucket of its own; check --cluster-buckets", c.Name)
		}
		place, _ := session.ParseS3(address.Host, address.Path)
		m.Providers.Identity, m.Bucket, m.Region = l.Member.Identities[len(l.Member.Identities)-1], place.Bucket, place.Region
		if m.AWS, err = f.awsSession(ctx, capi.Placement{Identity: m.Providers.Identity, Region: m.Region}, ""); err != nil {
			return nil, err
		}
	}
	return f.setup.ForMember(ctx, m)
}

// isKeptForAnother reports whether a live issuer has this Cluster's name, and another's UID.
func (f *Fleet) isKeptForAnother(ctx context.Context, c *capi.Cluster) (bool, error) {
	l, err := f.readLedger(ctx, c.Name)
	if errors.Is(err, errNoIssuer) {
		return false, nil
	}
	return err == nil && !l.Destroyed.IsSet() && l.Member.UID != c.UID, err
}

// releaseUnused frees the place of a deleted Cluster that has no issuer. It fails if that has only lost its ledger.
func (f *Fleet) releaseUnused(ctx context.Context, c *capi.Cluster) error {
	// The finalizer may be that of another irsad, which has this namespace.
	if err := f.CheckNamespace(ctx, c.Name.Namespace); err != nil {
		return err
	}
	if !f.config.ClusterBuckets { // only the ledger names such a bucket
		r, err := f.readOnlyParts(ctx, c.Name)
		if err == nil {
			err = r.CheckNoKeysHosted(ctx)
		}
		if err != nil {
			return err
		}
	}
	return f.release(ctx, c.Name)
}

func (f *Fleet) readLedger(ctx context.Context, name kube.ObjectName) (ledger.Ledger, error) {
	blob, err := f.setup.MemberLedger(name)
	if err != nil {
		return ledger.Ledger{}, err
	}
	stored, err := blob.Read(ctx)
	switch {
	case errors.Is(err, store.ErrNoBucket) || err == nil && !stored.Exists:
		return ledger.Ledger{}, fmt.Errorf("the Cluster %s %w: there is no ledger at %s", name, errNoIssuer, blob)
	case err != nil:
		return ledger.Ledger{}, err
	}
	l, err := ledger.Decode(stored.Data, stored.Written)
	if err != nil {
		return l, fmt.Errorf("the ledger %s %w", blob, err)
	}
	return l, nil
}

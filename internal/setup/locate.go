package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/s3"
)

// assignedURL asks the ledger for the name that CloudFront has given the issuer.
func (s *Setup) assignedURL(ctx context.Context) (string, error) {
	iss, err := s.configuredIssuer()
	if err != nil {
		return "", err
	}
	place := s.statePlace(nil)
	if place.Secret.Name != "" && s.member == nil {
		return "", errors.New("CloudFront names this issuer; pass its URL, as `irsad status` shows it, as --issuer-url")
	}
	storage, err := s.storage(place, nil)
	if err != nil {
		return "", err
	}
	keeper := state.Keeper{Storage: storage, Memory: &state.Memory{}, Issuer: func() issuer.Issuer { return iss }, HoldsKeys: true}
	stored, err := keeper.Read(ctx)
	host := s3.RecordedHost(stored.Known)
	switch {
	case host != "" && !stored.Destroyed.IsSet():
		return "https://" + host + iss.Path(), nil
	case err != nil:
		return "", fmt.Errorf("CloudFront names this issuer, so pass its URL as --issuer-url, or let irsad %w", err)
	}
	return "", fmt.Errorf("CloudFront names this issuer, and %s has no name for it yet; "+
		"run `irsad apply` first, or use a domain of your own as --issuer-url", storage.Ledger)
}

// withBucketBehind returns the settings for the bucket that --issuer-url leads to, directly or
// through a distribution of the account. It returns nil if there is none, or if hosting is chosen.
func (s *Setup) withBucketBehind(ctx context.Context) (*Setup, error) {
	c := s.config
	if c.IssuerURL == "" || c.Hosts() || c.IsGiven("bucket") || !s.store.S3IsAWS() {
		return nil, nil
	}
	iss, err := s.configuredIssuer()
	if err != nil {
		return nil, err
	}
	var distribution string
	place, isS3 := session.ParseS3(iss.Hostname(), iss.Path())
	if !isS3 && session.Partition(s.aws.Region()) == "aws" && iss.CheckPublic() == nil {
		if distribution, place, err = cdn.Trace(ctx, s.aws.CloudFront(), iss.Hostname(), iss.Path()); err != nil {
			s.Say("CloudFront was not searched for the issuer's bucket (" + plan.Message(err) + "); if there is one, pass it as --bucket")
		}
	}
	if !isS3 && distribution == "" {
		return nil, nil
	}
	if err := cmp.Or(c.Infer("bucket", place.Bucket), c.Infer("prefix", place.Prefix), c.Infer("region", place.Region)); err != nil {
		return nil, err
	}
	found, err := New(ctx, c, s.Say)
	if err == nil {
		found.tracedID = distribution
	}
	return found, err
}

// ForAdoption returns s, or with --adopt and --issuer-url alone, the settings for the bucket behind it.
func (s *Setup) ForAdoption(ctx context.Context) (*Setup, error) {
	if !s.config.Adopt || s.config.Fleet.Enabled {
		return s, nil
	}
	found, err := s.withBucketBehind(ctx)
	if found == nil || err != nil {
		return s, err
	}
	s.Say("the issuer's documents are in s3://" + path.Join(found.config.Bucket, found.config.Prefix) + "; to adopt the provider alone, pass --bucket ''")
	return found, nil
}

// ForTeardown returns a Reconciler that needs no key and no cluster. From --issuer-url
// alone, it takes in the bucket behind it if irsad's ledger is there.
func (s *Setup) ForTeardown(ctx context.Context) (*Parts, error) {
	if found, _ := s.withBucketBehind(ctx); found != nil && s.config.State == (config.State{}) { // its errors come again below
		if blob, err := found.ledger(found.statePlace(nil), nil); err == nil {
			switch stored, err := blob.Read(ctx); {
			case err == nil && stored.Exists:
				s = found
			case session.IsAccessDenied(err): // it may be another account's
				s.Say("s3://" + found.config.Bucket + " was not searched for a ledger, so its documents and any further accounts stay (" + plan.Message(err) + ")")
			case err != nil && !errors.Is(err, store.ErrNoBucket):
				return nil, fmt.Errorf("%w; run this again, or pass --bucket '' to remove the provider alone", err)
			}
		}
	}
	r, err := s.wire(unattended, &Memory{})
	if err != nil && !s.config.NoCluster && s.config.State.Secret.Name == "" {
		alone := *s
		alone.config.NoCluster, alone.config.Distro = true, ""
		if r, aloneErr := alone.wire(unattended, &Memory{}); aloneErr == nil {
			s.Say(fmt.Sprintf("going on without a cluster, so any ConfigMap stays (%v)", err))
			return r, nil
		}
	}
	return r, err
}

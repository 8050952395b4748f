package setup

import (
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store"
)

// ForTeardown returns the parts for destroy, which need no key and no cluster.
// Given --issuer-url and no host, they include the bucket behind that URL if irsad's ledger is in it.
func (s *Setup) ForTeardown(ctx context.Context) (*Parts, error) {
	target, err := s.withBucketOfLedger(ctx)
	if err != nil {
		return nil, err
	}
	parts, err := target.wire(background, &Memory{})
	if err == nil || target.config.NoCluster || target.config.State.Secret.Name != "" {
		return parts, err
	}
	// The cluster is often deleted before its issuer, so a missing kubeconfig must not stop a teardown.
	withoutCluster := *target
	withoutCluster.config.NoCluster = true
	withoutCluster.config.Distro = ""
	parts, retryErr := withoutCluster.wire(background, &Memory{})
	if retryErr != nil {
		return nil, err
	}
	s.Notify(fmt.Sprintf("going on without a cluster, so any ConfigMap stays (%v)", err))
	return parts, nil
}

// withBucketOfLedger returns the settings for the bucket behind --issuer-url if that holds a ledger, which it reads to find out.
// Otherwise it returns s.
func (s *Setup) withBucketOfLedger(ctx context.Context) (*Setup, error) {
	withBucket, _ := s.withBucketBehind(ctx) // If the settings are invalid, wire reports that.
	if withBucket == nil || s.config.State != (config.State{}) {
		return s, nil
	}
	ledger, err := withBucket.ledger(withBucket.stateLocation(nil), nil)
	if err != nil {
		return nil, err
	}
	stored, err := ledger.Read(ctx)
	switch {
	case err == nil && stored.Exists:
		return withBucket, nil
	case session.IsAccessDenied(err): // The bucket may belong to another account.
		s.Notify(fmt.Sprintf("s3://%s was not searched for a ledger, so its documents and any providers in other accounts stay (%s)",
			withBucket.config.Bucket, plan.Message(err)))
	case err != nil && !errors.Is(err, store.ErrNoBucket):
		return nil, fmt.Errorf("%w; run this again, or pass --bucket '' to remove the provider alone", err)
	}
	return s, nil
}

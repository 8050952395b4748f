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

// errNoIssuer means that no ledger was ever written for a Cluster, so that there is nothing to destroy.
var errNoIssuer = errors.New("has no issuer")

// settingsFromLedger returns a member's settings from its ledger alone, because its Secrets and its AWSCluster may have been deleted.
// If the Cluster object was not read, cluster has only its name.
func (f *Fleet) settingsFromLedger(ctx context.Context, cluster *capi.Cluster) (*setup.Setup, error) {
	stored, err := f.readLedger(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	if cluster.UID != "" && cluster.UID != stored.Member.UID && stored.Destroyed.IsSet() {
		return nil, fmt.Errorf("the Cluster %s %w: the issuer of an earlier Cluster with this name was destroyed", cluster.Name, errNoIssuer)
	}
	settings := f.baseSettings(cluster)
	if f.config.ClusterBuckets {
		if err := f.setBucketFromLedger(ctx, &settings, stored); err != nil {
			return nil, err
		}
	}
	return f.setup.ForMember(ctx, settings)
}

// setBucketFromLedger is for --cluster-buckets. The issuer URL names the bucket, and the last recorded identity has access to it.
func (f *Fleet) setBucketFromLedger(ctx context.Context, settings *setup.Member, stored ledger.Ledger) error {
	identities := stored.Member.Identities
	issuerURL, err := url.Parse(stored.Issuer)
	if err != nil || len(identities) == 0 {
		return fmt.Errorf("the ledger of %s does not name a bucket for that Cluster; "+
			"if its issuer was created without --cluster-buckets, remove that flag", settings.Name)
	}
	location, _ := session.ParseS3(issuerURL.Host, issuerURL.Path) // ForMember refuses the empty bucket of a URL that is not S3's.
	settings.Bucket = location.Bucket
	settings.Region = location.Region
	settings.Providers.Identity = identities[len(identities)-1]
	settings.AWS, err = f.awsSession(ctx, capi.Placement{Identity: settings.Providers.Identity, Region: settings.Region}, anyNamespace)
	return err
}

// isIssuerOfOtherUID reports whether the live issuer with this Cluster's name is recorded for another Cluster object, as after a move.
func (f *Fleet) isIssuerOfOtherUID(ctx context.Context, cluster *capi.Cluster) (bool, error) {
	stored, err := f.readLedger(ctx, cluster.Name)
	switch {
	case errors.Is(err, errNoIssuer):
		return false, nil
	case err != nil:
		return false, err
	}
	return !stored.Destroyed.IsSet() && stored.Member.UID != cluster.UID, nil
}

// releaseUnused takes a deleted Cluster that has no ledger off the roster.
// It fails if the Cluster's JWKS still has keys, because the ledger was then lost, and AWS may still trust the issuer.
func (f *Fleet) releaseUnused(ctx context.Context, cluster *capi.Cluster) error {
	// In an excluded namespace, the finalizer may belong to another irsad, which keeps its ledgers elsewhere.
	if err := f.CheckNamespace(ctx, cluster.Name.Namespace); err != nil {
		return err
	}
	// With --cluster-buckets, only the missing ledger could say which bucket to check.
	if !f.config.ClusterBuckets {
		parts, err := f.readOnlyParts(ctx, cluster.Name)
		if err != nil {
			return err
		}
		if err := parts.CheckNoKeysHosted(ctx); err != nil {
			return err
		}
	}
	return f.release(ctx, cluster.Name)
}

// readLedger fails with errNoIssuer if the member has no ledger.
func (f *Fleet) readLedger(ctx context.Context, name kube.ObjectName) (ledger.Ledger, error) {
	blob, err := f.setup.MemberLedger(name)
	if err != nil {
		return ledger.Ledger{}, err
	}
	snapshot, err := blob.Read(ctx)
	switch {
	case errors.Is(err, store.ErrNoBucket) || err == nil && !snapshot.Exists:
		return ledger.Ledger{}, fmt.Errorf("the Cluster %s %w: there is no ledger at %s", name, errNoIssuer, blob)
	case err != nil:
		return ledger.Ledger{}, err
	}
	stored, err := ledger.Decode(snapshot.Data, snapshot.Written)
	if err != nil {
		return stored, fmt.Errorf("the ledger %s %w", blob, err)
	}
	return stored, nil
}

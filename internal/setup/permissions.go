package setup

import (
	"cmp"
	"errors"
	"path"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/apiissuer"
	"github.com/irsad/irsad/internal/ledger"
)

// Permissions returns the least IAM policy for these settings. It makes no call.
func (s *Setup) Permissions(role policy.Role) ([]byte, error) {
	c := s.config
	if c.Fleet.ClusterBuckets && s.member == nil {
		return nil, errors.New("with --cluster-buckets each cluster has a bucket and an identity of its own; name one with --member")
	}
	iss, err := s.issuerOfSettings()
	if err != nil {
		return nil, err
	}
	// IAM acts in the caller's own account only, so the wildcard grants no more.
	anywhere := session.Account{Partition: session.Partition(s.aws.Region()), ID: cmp.Or(c.AccountID, "*")}
	if role == policy.AccountRole {
		anywhere.ID = "*" // --account-id is the caller's, and this policy is for the others
	}
	issuerName := iss.Name()
	if s.isNamedByCloudFront() {
		issuerName = "*" + cdn.DomainSuffix + iss.Path()
	}
	isFleet := s.isWholeFleet()
	if isFleet {
		issuerName += "/" + anyMember
	}
	needs := policy.Needs{
		Partition: anywhere.Partition, AccountID: anywhere.ID, SetsThumbprints: !c.Thumbprints.None, AccountRoles: c.AccountRoles,
		ProviderARN: anywhere.ProviderARN(issuerName), LeavesProvider: c.NoIAM, Fleet: c.Fleet.Enabled,
	}
	state := s.statePlace(nil)
	if c.Bucket != "" && s.store.S3IsAWS() {
		host := s.bucket(iss, state, nil)
		bucket := host.Bucket
		if isFleet {
			bucket.Prefix = path.Join(c.Prefix, anyMember)
		}
		needs.Bucket, needs.Documents = c.Bucket, []string{bucket.DiscoveryKey(), bucket.JWKSKey()}
		needs.Way, needs.Distribution = *cmp.Or(host.Way, new(ledger.ByPolicy)), cmp.Or(c.CloudFrontID, s.tracedID)
		needs.ReadsEncryption, needs.Adopts = c.Encryption == config.BucketDefault, c.Adopt
		needs.MayFindACLs, needs.Traces = c.Adopt && host.Way == nil, s.tracedID != ""
		if c.Adopt && host.FollowsJWKSPath { // the one other path that the known layouts have
			needs.Documents = append(needs.Documents, path.Join(c.Prefix, apiissuer.JWKSPath))
		}
	}
	if state.Bucket != "" && !c.Fleet.ClusterBuckets && s.store.S3IsAWS() {
		needs.Ledger = policy.Object{Bucket: state.Bucket, Key: ledgerKey(state)}
		if !c.Hosts() {
			needs.Ledger.Key = stateKey(state, ledgerForElsewhere(iss))
		}
		if c.Fleet.Enabled {
			needs.Ledger.Key = stateKey(state, "*")
		}
	}
	return policy.Permissions(role, needs)
}

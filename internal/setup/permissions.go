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
	"github.com/irsad/irsad/issuer"
)

// Permissions returns the least IAM policy that a job needs with these settings. It makes no call.
func (s *Setup) Permissions(role policy.Purpose) ([]byte, error) {
	c := s.config
	// IAM acts only in the caller's own account, so a wildcard for the account grants nothing more.
	account := session.Account{Partition: session.Partition(s.aws.Region()), ID: cmp.Or(c.AccountID, "*")}
	if role == policy.Selftest {
		return s.selftestPermissions(account), nil
	}
	if c.Fleet.ClusterBuckets && s.member == nil {
		return nil, errors.New("with --cluster-buckets each cluster has a bucket and an identity of its own; name one with --member")
	}
	iss, err := s.baseIssuer()
	if err != nil {
		return nil, err
	}
	if role == policy.AccountRole {
		account.ID = "*" // --account-id names the caller's account, and this policy is for the other accounts.
	}
	needs := policy.Needs{
		Partition:       account.Partition,
		AccountID:       account.ID,
		ProviderARN:     account.ProviderARN(s.providerNamePattern(iss)),
		SetsThumbprints: !c.Thumbprints.None,
		AccountRoles:    c.AccountRoles,
		LeavesProvider:  c.NoIAM,
		Fleet:           c.Fleet.Enabled,
	}
	if s.s3Session.S3IsAWS() { // IAM policies do not apply to other stores.
		s.addBucketNeeds(&needs, iss)
		needs.Ledger = s.ledgerObjectPattern(iss)
	}
	return policy.Permissions(role, needs)
}

// providerNamePattern returns the provider's name, with wildcards for a host that CloudFront assigns and for a fleet's members.
func (s *Setup) providerNamePattern(iss issuer.Issuer) string {
	name := iss.Name()
	if s.config.IsNamedByCloudFront() {
		name = "*" + cdn.DomainSuffix + iss.Path()
	}
	if s.isWholeFleet() {
		name += "/" + anyMember
	}
	return name
}

func (s *Setup) addBucketNeeds(needs *policy.Needs, iss issuer.Issuer) {
	c := s.config
	if c.Bucket == "" {
		return
	}
	host := s.bucket(iss, s.stateLocation(nil), nil)
	bucket := host.Bucket
	if s.isWholeFleet() {
		bucket.Prefix = path.Join(c.Prefix, anyMember)
	}
	needs.Bucket = c.Bucket
	needs.Documents = []string{bucket.DiscoveryKey(), bucket.JWKSKey()}
	needs.PublicBy = *cmp.Or(host.PublicBy, new(ledger.ByPolicy))
	needs.Distribution = cmp.Or(c.CloudFrontID, s.tracedDistributionID)
	needs.ReadsEncryption = c.Encryption == config.BucketDefault
	needs.Adopts = c.Adopt
	needs.MayFindACLs = c.Adopt && host.PublicBy == nil
	needs.Traces = s.tracedDistributionID != ""
	if c.Adopt && host.FollowsJWKSPath {
		// An adopted issuer may keep its JWKS at the API server's path, which is the only other one in the known layouts.
		needs.Documents = append(needs.Documents, path.Join(c.Prefix, apiissuer.JWKSPath))
	}
}

// ledgerObjectPattern returns the S3 objects that hold the ledgers, or the zero value if the policy need not cover any.
func (s *Setup) ledgerObjectPattern(iss issuer.Issuer) policy.Object {
	place := s.stateLocation(nil)
	switch {
	case place.Bucket == "" || s.config.Fleet.ClusterBuckets:
		return policy.Object{}
	case s.config.Fleet.Enabled:
		return policy.Object{Bucket: place.Bucket, Key: stateKey(place, "*")}
	case !s.config.Hosts():
		return policy.Object{Bucket: place.Bucket, Key: stateKey(place, externalLedgerFile(iss))}
	}
	return policy.Object{Bucket: place.Bucket, Key: ledgerKey(place)}
}

// Package s3 hosts an issuer's documents in an S3 bucket (--bucket), public or behind CloudFront.
//
// Start with [Publisher], and with site.go for the steps of a pass. [Bucket] has the calls to S3: it creates the bucket,
// and makes the two documents public and nothing else. The access_*.go files plan and apply that, and teardown.go undoes it.
package s3

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync/atomic"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// A Publisher implements publisher.Publisher.
type Publisher struct {
	Bucket Bucket
	// Document returns the object that has this key. Each write of it sets the ACL and the encryption in exposure.
	Document func(key string, exposure s3store.Exposure) store.Document
	// Credentials are those of the Bucket's client. They are nil for a store that only imitates S3, and has no AWS accounts.
	Credentials session.Credentials
	// PublicBy says how the documents become readable. It is nil if the settings leave that to the ledger.
	PublicBy *ledger.Access
	// FollowsJWKSPath is whether the settings leave the JWKS's path to the ledger, too.
	FollowsJWKSPath bool
	// AllowPublicPolicy is the consent to lift Block Public Access on a bucket that irsad did not create.
	AllowPublicPolicy bool
	Encryption        Encryption
	CDN               CDN
	// Member is nil outside a fleet.
	Member *Member
	Memory *Memory
}

// A Member holds the settings of an issuer in a fleet. Its teardown leaves the bucket, the access and the CDN, which may be shared.
type Member struct {
	// HasOtherCredentials is whether the member's IAM provider is reached with other credentials than the bucket.
	// Read then does not check them, so that their failure cannot hold up the keys.
	HasOtherCredentials bool
	// BucketOf names the cluster for which Cluster API creates the bucket, or is "" if the fleet shares one.
	BucketOf string
}

// Memory is what a process keeps from one pass to the next. The zero value is ready.
type Memory struct {
	// createdDistribution is the ID of a distribution that this process has just created, which CloudFront's listing may still lack.
	createdDistribution atomic.Pointer[string]
	inspections         inspections
}

// Facts implements publisher.Publisher.
func (p *Publisher) Facts() publisher.Facts {
	return publisher.Facts{Place: ledger.Place("s3://" + path.Join(p.Bucket.Name, p.Bucket.Prefix)), Mode: publisher.Stored}
}

// bucketFor returns the Bucket for an issuer whose address is known.
func (p *Publisher) bucketFor(iss issuer.Issuer) Bucket {
	bucket := p.Bucket
	bucket.Issuer = iss
	return bucket
}

// Read implements publisher.Publisher.
func (p *Publisher) Read(ctx context.Context, recorder *plan.Recorder, at publisher.Location) (publisher.Site, error) {
	var identityErr error
	if p.Credentials != nil && (p.Member == nil || !p.Member.HasOtherCredentials) {
		_, identityErr = session.Identify(ctx, recorder, p.Credentials)
	}
	// With --account-id, S3 can check the bucket's owner even while STS is down.
	if identityErr != nil && (!p.Credentials.NamesAccount() || errors.Is(identityErr, session.ErrOtherAccount)) {
		return nil, identityErr
	}
	if err := p.checkAccount(ctx); err != nil {
		return nil, plan.InStep(plan.StepBucket, err)
	}

	s := &site{host: p, bucket: p.bucketFor(at.Issuer), isUnnamed: at.IsUnnamed}
	var err error
	s.Documents, err = publisher.ReadDocuments(ctx, at.Issuer,
		p.Document(s.bucket.JWKSKey(), s3store.Exposure{}), p.Document(s.bucket.DiscoveryKey(), s3store.Exposure{}))
	s.isMissing = errors.Is(err, store.ErrNoBucket)
	switch {
	case s.isMissing && identityErr != nil: // No bucket is created with credentials that nothing has confirmed.
		return nil, identityErr
	case err != nil && !s.isMissing:
		return nil, plan.InStep(plan.StepBucket, err)
	}
	return s, nil
}

// checkAccount refuses a bucket's name or a certificate that cannot be the caller's.
func (p *Publisher) checkAccount(ctx context.Context) error {
	if p.Credentials == nil {
		return nil
	}
	account, err := p.Credentials.Account(ctx)
	if err != nil {
		return err
	}
	boundID, boundRegion := BoundTo(p.Bucket.Name)
	if boundID != "" && (boundID != account.ID || boundRegion != p.Credentials.Region()) {
		return fmt.Errorf("the name %s is bound to the account %s in %s, but irsad acts in %s in %s; "+
			"end it in -%[4]s-%[5]s-an, or change --aws-profile and --region",
			p.Bucket.Name, boundID, boundRegion, account.ID, p.Credentials.Region())
	}
	if p.CDN.Certificate != "" && !account.Owns(p.CDN.Certificate) {
		return fmt.Errorf("--cloudfront-certificate is another account's, and CloudFront takes only one of the account %s; "+
			"request one there, in us-east-1", account.ID)
	}
	return nil
}

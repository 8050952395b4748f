package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/publisher/s3"
)

// A Bucket is a Host in S3.
type Bucket struct {
	s3.Bucket
	// OnAWS is false for a store that only imitates S3, and has no accounts.
	OnAWS bool
	// Owner, if set, is the session of Client, where that is not the pass's. Keys then do not wait for the latter.
	Owner Session
	// OfCluster, if set, names the cluster for which Cluster API makes the bucket.
	OfCluster string
	// Way is nil if the settings leave it to the ledger.
	Way               *ledger.Way
	AllowPublicPolicy bool
	Encryption        config.Encryption
	// FollowsJWKSPath is whether the settings leave that to the ledger, too.
	FollowsJWKSPath bool
	CDN             CDN
	// Document returns the object of a key.
	Document func(key string, exposure s3store.Exposure) store.Document
}

func (b *Bucket) place() ledger.Place { return ledger.Place("s3://" + path.Join(b.Name, b.Prefix)) }

func (b *Bucket) holdsLedger() bool { return b.SourceKey != "" }

// A bucketSite has its own copy of the Bucket, for what the pass finds out.
type bucketSite struct {
	Bucket
	storedDocuments
	missing bool
	// access is what the pass is to change of that.
	access s3.Access
}

func (b *Bucket) read(ctx context.Context, p *pass) (site, bool) {
	// With --account-id, S3 can check the bucket's owner though STS is down.
	if b.OnAWS && b.Owner == nil && !p.identify(ctx) && (!p.AWS.NamesAccount() || errors.Is(p.result.Err(), session.ErrOtherAccount)) {
		return nil, false
	}
	s := &bucketSite{Bucket: *b}
	s.Issuer = p.issuer()
	err := s.checkAccount(ctx, p)
	if err == nil {
		s.storedDocuments, err = readDocuments(ctx, b.Document(s.JWKSKey(), s3store.Exposure{}), b.Document(s.DiscoveryKey(), s3store.Exposure{}))
	}
	if s.missing = errors.Is(err, store.ErrNoBucket); err != nil && !s.missing {
		p.fail(StepBucket, err)
		return nil, false
	}
	s.hosted.isNameFree = s.missing
	return s, !s.missing || !p.result.Has(Failed, StepAWS)
}

// checkAccount refuses names and ARNs that cannot be the caller's.
func (b *Bucket) checkAccount(ctx context.Context, p *pass) error {
	if !b.OnAWS {
		return nil
	}
	awsSession := cmp.Or(b.Owner, p.AWS)
	own, err := awsSession.Account(ctx)
	if err != nil {
		return err
	}
	if id, region := s3.BoundTo(b.Name); id != "" && (id != own.ID || region != awsSession.Region()) {
		return fmt.Errorf("the name %s is bound to the account %s in %s, but irsad acts in %s in %s; end it in -%[4]s-%[5]s-an, or change --aws-profile and --region", b.Name, id, region, own.ID, awsSession.Region())
	}
	if certificate := b.CDN.Certificate; certificate != "" && !own.Owns(certificate) {
		return fmt.Errorf("--cloudfront-certificate is another account's, and CloudFront takes only one of the account %s; request one there, in us-east-1", own.ID)
	}
	return nil
}

func (s *bucketSite) steps(ctx context.Context, p *pass, d *decision) (before, after []Step) {
	bucket := Step{Name: StepBucket, Detail: "s3://" + s.Name}
	if s.missing {
		bucket.Changes = []Change{{
			Action: Create, Resource: "bucket", Name: "s3://" + s.Name,
			Details: []string{"+ region " + s.Client.Options().Region},
			// A bucket that is left untagged would look like someone else's.
			do: func(ctx context.Context) error { return s.Create(context.WithoutCancel(ctx)) },
		}}
	}
	if bucket.err = cmp.Or(s.checkOfCluster(ctx, d), s.chooseWay(ctx, p, d)); bucket.err != nil {
		return []Step{bucket}, nil
	}
	way := d.next.Hosting.Way
	s.expose(way)
	before, after = []Step{bucket}, []Step{s.step(p, d)}
	if p.amendment != nil || way == ledger.ByOthers {
		return before, after
	}
	if way == ledger.ByCloudFront {
		if before = append(before, s.distributionStep(ctx, p, d)); s.DistributionARN == "" {
			return before, after
		}
	}
	access := s.accessStep(ctx, p, d)
	if way == ledger.ByACL { // the bucket refuses the documents until it is ready for their ACL
		for i, write := range after[0].Changes {
			after[0].Changes[i].do = func(ctx context.Context) error { return s.access.Outlast(ctx, write.do) }
		}
		return before, append([]Step{access}, after...)
	}
	return before, append(after, access)
}

// expose readies the documents for writing.
func (s *bucketSite) expose(way ledger.Way) {
	var exposure s3store.Exposure
	if s.ByACL = way == ledger.ByACL; s.ByACL {
		exposure.ACL = types.ObjectCannedACLPublicRead
	}
	// SSE-S3 overrides a default of KMS, under which no anonymous read succeeds.
	if s.Encryption == config.SSES3 || s.Encryption == "" && (way != ledger.ByOthers || s.storedJWKS.IsUnderSSES3) {
		exposure.Encryption = types.ServerSideEncryptionAes256
	}
	s.jwksAt, s.discoveryAt = s.Document(s.JWKSKey(), exposure), s.Document(s.DiscoveryKey(), exposure)
}

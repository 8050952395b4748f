package reconcile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/account"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher/s3"
)

// A Bucket is a Host in S3.
type Bucket struct {
	s3.Bucket
	// OnAWS is false for a store that only imitates S3, and has no accounts.
	OnAWS bool
	// Open is whether irsad makes the documents public.
	Open              bool
	AllowPublicPolicy bool
	// JWKS and Discovery are the two documents.
	JWKS, Discovery store.Blob
}

func (b *Bucket) holds(blob store.Blob) bool {
	object, ok := blob.(store.Object)
	return ok && object.Bucket == b.Name
}

type bucketSite struct {
	*Bucket
	missing                     bool
	storedJWKS, storedDiscovery store.Snapshot
	hosted                      hostedKeys
}

func (b *Bucket) read(ctx context.Context, p *pass) (site, bool) {
	// With --account-id, S3 can check the bucket's owner though STS is down.
	if b.OnAWS && !p.identify(ctx) && (!p.AWS.NamesAccount() || errors.Is(p.result.Err(), account.ErrOtherAccount)) {
		return nil, false
	}
	s := &bucketSite{Bucket: b}
	var err error
	if s.storedJWKS, err = b.JWKS.Read(ctx); err == nil {
		s.storedDiscovery, err = b.Discovery.Read(ctx)
	}
	s.missing = errors.Is(err, store.ErrNoBucket)
	if err != nil && !s.missing {
		p.fail(StepBucket, err)
		return nil, false
	}
	s.hosted = hostedKeys{where: b.JWKS.String(), exists: s.storedJWKS.Exists, inStore: true, data: s.storedJWKS.Data}
	if s.hosted.exists {
		s.hosted.keys, s.hosted.unreadable = readStoredJWKS(s.hosted.data)
	}
	return s, !s.missing || !p.result.Has(Failed, StepAWS)
}

func (s *bucketSite) jwks() hostedKeys { return s.hosted }

func readStoredJWKS(data []byte) (keys.Set, error) {
	if len(data) > store.MaxSize {
		return keys.Set{}, errors.New("it is larger than 1 MiB")
	}
	switch set, err := keys.ParseJWKS(data); {
	case err == nil || errors.Is(err, keys.ErrEmpty):
		return set, nil
	case !bytes.Contains(data, []byte(`"keys"`)):
		return keys.Set{}, errors.New(`it has no list named "keys"`)
	}
	// As a file, so that another tool's JWKS without key IDs can be adopted.
	return keys.Parse(data)
}

func (s *bucketSite) follow(_ context.Context, _ *pass, _ storedLedger, readErr error) error {
	return readErr
}

func (s *bucketSite) confirmUnclaimed(ctx context.Context) error {
	return unchanged(ctx, s.JWKS, s.storedJWKS)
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
	if stored := s.storedDiscovery; !d.isFirst && stored.Exists && !s.leadsToOwnJWKS(stored.Data) {
		p.warn(ForeignKey, fmt.Sprintf("%s was altered, and no longer leads to this issuer's keys%s", s.Discovery, intrusion))
	}
	after = []Step{s.documentsStep(*d, p.Consent.AdoptDocuments)}
	if s.Open && p.amendment == nil {
		after = append(after, s.accessStep(ctx, *d))
	}
	return []Step{bucket}, after
}

func (s *bucketSite) leadsToOwnJWKS(discovery []byte) bool {
	var document struct {
		JWKSURI string `json:"jwks_uri"`
	}
	return json.Unmarshal(discovery, &document) == nil && document.JWKSURI == s.Issuer.JWKSURL()
}

func (s *bucketSite) documentsStep(d decision, adopt bool) Step {
	step := Step{Name: StepDocuments, Detail: countKeys(d.published) + " in " + s.JWKS.String()}
	jwks, err := d.next.StoredJWKS()
	if err != nil {
		return Step{Name: StepDocuments, err: err}
	}
	discovery := s.Issuer.Discovery()
	if d.isFirst && !adopt && s.storedDiscovery.Exists && !bytes.Equal(s.storedDiscovery.Data, discovery) {
		return Step{Name: StepDocuments, err: fmt.Errorf("%s exists, and irsad did not write it; pass --adopt to replace it, or choose another --prefix", s.Discovery)}
	}

	write := func(object store.Blob, stored store.Snapshot, data []byte, details []string) {
		if !bytes.Equal(stored.Data, data) {
			step.Changes = append(step.Changes, Change{
				Action: actionFor(stored.Exists), Resource: "document", Name: object.String(), Details: details,
				do: func(ctx context.Context) error { return object.Swap(ctx, stored, data) },
			})
		}
	}
	details := describeSetChange(s.jwks().keys, d.published)
	if len(details) == 0 {
		details = []string{"~ the same keys, in other bytes"}
	}
	write(s.JWKS, s.storedJWKS, jwks, details)
	write(s.Discovery, s.storedDiscovery, discovery, []string{"+ issuer " + s.Issuer.URL()})
	return step
}

func (s *bucketSite) accessStep(ctx context.Context, d decision) Step {
	step := Step{Name: StepAccess, Detail: "public read of the two documents, by bucket policy", isAside: true}
	access := s.NewBucketAccess()
	if !s.missing {
		access, step.err = s.PlanAccess(ctx, s.AllowPublicPolicy)
	}
	switch {
	case errors.Is(step.err, s3.ErrBlocked):
		step.err = fmt.Errorf("%w; --allow-public-policy allows turning that off, after which the two documents are public and nothing else", step.err)
	case account.ErrorCode(step.err) == "AccessDenied" && d.isFirst:
		step.err = fmt.Errorf("%w. If someone else makes the documents readable, pass --public-by none", step.err)
	case account.ErrorCode(step.err) == "AccessDenied":
		// Credentials for the objects alone are enough while the read-back succeeds.
		return Step{Name: StepAccess, Status: Skipped, Detail: "not checked: " + account.Plain(step.err)}
	}
	if step.err != nil || access.Statement == "" && len(access.Unblock) == 0 {
		return step
	}

	var details []string
	if len(access.Unblock) > 0 {
		details = append(details, "- Block Public Access: "+strings.Join(access.Unblock, ", "))
	}
	if access.Statement != "" {
		details = append(details, fmt.Sprintf("+ policy statement %s: anyone may read %s and %s", access.Statement, s.DiscoveryKey(), s.JWKSKey()))
	}
	step.Changes = []Change{{
		Action: actionFor(!s.missing), Resource: "bucket-access", Name: "s3://" + s.Name, Details: details,
		do: func(ctx context.Context) error { return s.ApplyAccess(ctx, access) },
	}}
	return step
}

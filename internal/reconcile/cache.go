package reconcile

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
)

// invalidationTime is how long the read-back waits for an invalidation to show.
const invalidationTime = 2 * time.Minute

// refreshCache follows each write of a document. A failure leaves the old one cached for its max-age.
func (p *pass) refreshCache(ctx context.Context) {
	writes := p.result.step(StepDocuments).Changes
	// Nothing of a new member is cached, and CloudFront charges for each path.
	if p.Member != nil && len(writes) == 2 && writes[0].Action == Create && writes[1].Action == Create {
		return
	}
	if p.isRevoking || p.result.Has(Changed, StepDocuments) || p.result.Has(Pending, StepDocuments) {
		p.invalidate(ctx, rand.Text())
	}
}

func (p *pass) invalidate(ctx context.Context, reference string) {
	bucket, inBucket := p.Host.(*Bucket)
	id := p.ledger.Hosting.Distribution
	if !inBucket || id == "" && p.ledger.Hosting.Way != ledger.ByCloudFront {
		return
	}
	iss := p.issuer()
	paths := []string{iss.Path() + "/" + issuer.DiscoveryPath, iss.Path() + "/" + iss.JWKSPath()}
	_ = p.carryOut(ctx, Step{Name: StepCache, Detail: "the two documents, in the distribution " + id, Changes: []Change{{ // it records its failure
		Action: Create, Resource: "invalidation", Name: iss.Hostname(), Details: []string{"+ " + paths[0], "+ " + paths[1]},
		do: func(ctx context.Context) error {
			// A daemon cuts a pass short for a new key, but this one's documents are written.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			return cdn.Invalidate(ctx, bucket.CDN.Client, id, reference, paths)
		},
	}}})
}

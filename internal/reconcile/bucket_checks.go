package reconcile

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/s3"
)

const (
	// bucketCheckTimeout bounds all checks of one pass together.
	bucketCheckTimeout = 5 * time.Second
	// busyPassesPerCheck spaces the checks where a steady pass has no read to spare. It is an hour at the default interval.
	busyPassesPerCheck = 12
	// policyCheck names the check of the bucket's policy, which the access step makes where it can.
	policyCheck = "policy"
)

// A bucketCheck is one read of a setting that endangers the ledger or the documents, and that irsad does not manage.
type bucketCheck struct {
	// name tells it from the others, from one pass to the next.
	name string
	// step, if set, is recorded as skipped while the read fails.
	step StepName
	read func(context.Context) ([]Warning, error)
}

// A bucketFinding is the outcome of a bucketCheck. The warnings outlast a read that fails.
type bucketFinding struct {
	warnings []Warning
	err      error
}

// bucketFindings lets each pass repeat the warnings of the checks that it does not make.
type bucketFindings struct {
	mu     sync.Mutex
	byName map[string]bucketFinding
	passes int
}

// checkBuckets warns of lifecycle rules and of a public ledger. It comes last in a pass, so no key waits for it, and it fails no step.
func (p *pass) checkBuckets(ctx context.Context) {
	checks := slices.Concat(p.lifecycleChecks(), p.publicLedgerChecks())
	if len(checks) == 0 {
		return
	}
	findings := &p.memory.buckets
	findings.mu.Lock()
	defer findings.mu.Unlock()
	if findings.byName == nil {
		findings.byName = map[string]bucketFinding{}
	}
	if p.policyShowsLedger != nil {
		// A later pass that stops before the access step repeats this finding.
		fromPolicy := p.publicLedgerWarnings(*p.policyShowsLedger)
		findings.byName[policyCheck] = bucketFinding{warnings: fromPolicy}
		p.warnOfAll(fromPolicy)
	}
	// A daemon does not interrupt a pass that has yet to publish, so such a pass must not wait any longer for an S3 that is down.
	isPublished := p.result.Done(StepDocuments) || p.result.Has(Pending, StepDocuments)
	if isPublished || !isTransient(p.result.Err()) && !p.result.Has(Failed, StepAWS, StepBucket) {
		findings.refresh(ctx, checks, p.passesPerBucketCheck())
	}
	for _, check := range checks {
		finding := findings.byName[check.name]
		p.warnOfAll(finding.warnings)
		if finding.err != nil && check.step != "" && isPublished {
			p.record(Step{Name: check.step, Status: Skipped, Detail: "not checked: " + plan.Message(finding.err)})
		}
	}
}

func (p *pass) warnOfAll(warnings []Warning) {
	for _, warning := range warnings {
		p.warn(warning.ID, warning.Text)
	}
}

// passesPerBucketCheck is more than one for access by ACL or through CloudFront, where a steady pass has used its ten reads already.
func (p *pass) passesPerBucketCheck() int {
	if way := p.ledger.Hosting.Way; way == ledger.ByACL || way == ledger.ByCloudFront {
		return busyPassesPerCheck
	}
	return 1
}

// refresh makes the checks that this process has never made. The others take turns, one in every passesPerCheck passes.
func (f *bucketFindings) refresh(ctx context.Context, checks []bucketCheck, passesPerCheck int) {
	f.passes++
	limited, cancel := context.WithTimeout(ctx, bucketCheckTimeout)
	defer cancel()
	for i, check := range checks {
		last, isKnown := f.byName[check.name]
		hasTurn := f.passes%passesPerCheck == 0 && f.passes/passesPerCheck%len(checks) == i
		if isKnown && !hasTurn {
			continue
		}
		warnings, err := check.read(limited)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			warnings = last.warnings
		}
		f.byName[check.name] = bucketFinding{warnings: warnings, err: err}
	}
}

// lifecycleChecks has one for the documents' bucket, and one for the ledger's if that is another.
func (p *pass) lifecycleChecks() (checks []bucketCheck) {
	host, inBucket := p.Host.(*Bucket)
	if inBucket {
		checks = append(checks, p.lifecycleCheck(host.at(p.issuer()).Bucket))
	}
	if object, isLedgerInS3 := p.Ledger.(s3store.Object); isLedgerInS3 && (!inBucket || !host.holdsLedger()) {
		checks = append(checks, p.lifecycleCheck(s3.Bucket{Client: object.Client, Name: object.Bucket, SourceKey: object.Key}))
	}
	return checks
}

// objectSizes maps the keys of irsad's objects in a bucket to their sizes, which matter to a rule with a size filter.
func (p *pass) objectSizes(bucket s3.Bucket) map[string]int {
	known := p.ledger
	if remembered := p.memory.lastLedger(); known.ID == "" && remembered != nil {
		known = *remembered
	}
	sizes := map[string]int{}
	if bucket.SourceKey != "" {
		encoded, _ := known.Encode() // It was checked when it was read.
		sizes[bucket.SourceKey] = max(len(encoded), 1)
	}
	if bucket.Issuer != (issuer.Issuer{}) {
		published, _ := known.Published()
		sizes[bucket.DiscoveryKey()], sizes[bucket.JWKSKey()] = len(p.issuer().Discovery()), len(issuer.JWKS(published))
	}
	return sizes
}

func (p *pass) lifecycleCheck(bucket s3.Bucket) bucketCheck {
	return bucketCheck{name: "lifecycle of " + bucket.Name, step: StepLifecycle, read: func(ctx context.Context) ([]Warning, error) {
		hazards, err := bucket.CheckLifecycle(ctx, p.objectSizes(bucket))
		var warnings []Warning
		for _, hazard := range hazards {
			warnings = append(warnings, Warning{ID: BucketExpires, Text: hazard + ". AWS refuses tokens without the documents, " +
				"and revoked keys can return without the ledger; limit the rule to other prefixes, or delete it"})
		}
		return warnings, err
	}}
}

// publicLedgerChecks are for what the access step has not seen.
func (p *pass) publicLedgerChecks() (checks []bucketCheck) {
	object, isLedgerInS3 := p.Ledger.(s3store.Object)
	if !isLedgerInS3 {
		return nil
	}
	host, inBucket := p.Host.(*Bucket)
	isBesideDocuments := inBucket && host.holdsLedger()
	if isBesideDocuments && p.policyShowsLedger == nil {
		// Only the policy shows that someone's CloudFront distribution serves the ledger.
		checks = append(checks, bucketCheck{name: policyCheck, read: func(ctx context.Context) ([]Warning, error) {
			opening, err := host.at(p.issuer()).ReadOpening(ctx)
			if opening.ShowsSource {
				err = nil // a policy that lets anyone write is an error, and was read all the same
			}
			return p.publicLedgerWarnings(opening.ShowsSource), err
		}})
	}
	if !isBesideDocuments || p.policyShowsLedger == nil || p.ledger.Hosting.Way == ledger.ByACL {
		checks = append(checks, bucketCheck{name: "anonymous read", read: func(ctx context.Context) ([]Warning, error) {
			isPublic, err := s3.Bucket{Client: object.Client, Name: object.Bucket, SourceKey: object.Key}.AnyoneCanReadSource(ctx)
			return p.publicLedgerWarnings(isPublic), err
		}})
	}
	return checks
}

func (p *pass) publicLedgerWarnings(isPublic bool) []Warning {
	if !isPublic {
		return nil
	}
	return []Warning{{ID: LedgerPublic, Text: fmt.Sprintf("anyone can read the ledger %s, through its bucket's policy or an ACL. "+
		"It holds no private key, but the cluster's name and UID, and the ARNs of providers and roles; "+
		"open only the two documents, or keep the ledger in a private bucket with --state", p.Ledger)}}
}

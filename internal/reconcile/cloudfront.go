package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudfront"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
)

// UnassignedHost stands for a distribution's name until CloudFront has chosen it.
const UnassignedHost = "known-after-apply" + cdn.DomainSuffix

// deployTime is less than that after which a daemon's pass counts as stuck.
const deployTime = 12 * time.Minute

// CDN is the settings for CloudFront in front of a Bucket.
type CDN struct {
	Client *cloudfront.Client
	// NamesIssuer is whether the issuer's host is the one that CloudFront assigns.
	NamesIssuer bool
	Certificate string
	// ForeignID is that of someone else's distribution, which irsad only invalidates.
	ForeignID string
	// TracedID is that of the distribution through which --issuer-url was found to lead here.
	TracedID string
}

// A Distribution is irsad's own, in a Result.
type Distribution struct {
	ID         string `json:"id"`
	DomainName string `json:"domain_name"`
	// DNSRecord is the one that an own domain needs.
	DNSRecord string `json:"dns_record,omitempty"`

	front      cdn.Front
	isDeployed bool
}

func (p *pass) isUnassigned() bool { return p.issuer().Hostname() == UnassignedHost }

func (b *Bucket) front() cdn.Front {
	front := cdn.Front{Client: b.CDN.Client, Bucket: b.Name, Region: b.Client.Options().Region, Certificate: b.CDN.Certificate}
	if host := b.Issuer.Hostname(); !strings.HasSuffix(host, cdn.DomainSuffix) {
		front.Domain = host
	}
	return front
}

// findDistribution knows of one that this process has just made, which a listing may lack.
func (b *Bucket) findDistribution(ctx context.Context, r *Reconciler, l ledger.Ledger) (*cdn.Distribution, error) {
	hint := l.Hosting.Distribution
	if made := r.memory.distribution.Load(); made != nil && (hint == "" || l.IsLeaving() || r.Consent.AdoptDocuments) {
		hint = *made
	}
	return b.front().Find(ctx, hint)
}

// recordedHost returns the assigned name that a ledger has, or "".
func recordedHost(stored storedLedger) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(stored.known.Issuer, "https://"), "/")
	if stored.known.Hosting.Way == ledger.ByCloudFront && strings.HasSuffix(host, cdn.DomainSuffix) {
		return host
	}
	return ""
}

// assignedHost goes by the ledger where it can, so that CloudFront's API never holds up a key.
func (b *Bucket) assignedHost(ctx context.Context, p *pass, stored storedLedger) (string, error) {
	mayMove := p.Consent.AdoptDocuments || stored.known.Destroyed.IsSet() && p.Consent.Revive
	if host := recordedHost(stored); host != "" && !mayMove {
		return host, nil
	}
	found, err := b.findDistribution(ctx, p.Reconciler, stored.known)
	if found == nil {
		return UnassignedHost, err
	}
	return found.DomainName, nil
}

// AssignedURL returns the URL of an issuer that CloudFront names. It changes nothing.
func (r *Reconciler) AssignedURL(ctx context.Context) (string, error) {
	stored, err := r.readLedger(ctx)
	if host := recordedHost(stored); host != "" && !stored.Destroyed.IsSet() {
		return "https://" + host + r.Issuer.Path(), nil
	}
	if err != nil {
		return "", fmt.Errorf("CloudFront names this issuer, so pass its URL as --issuer-url, or let irsad %w", err)
	}
	return "", fmt.Errorf("CloudFront names this issuer, and %s has no name for it yet; run `irsad apply` first, or use a domain of your own as --issuer-url", r.Ledger)
}

// distributionStep sets DistributionARN, unless CloudFront cannot be asked.
func (s *bucketSite) distributionStep(ctx context.Context, p *pass, d *decision) Step {
	front, host := s.front(), s.Issuer.Hostname()
	found, err := s.findDistribution(ctx, p.Reconciler, d.stored.known)
	switch {
	case session.IsAccessDenied(err) && !d.isFirst:
		return Step{Name: StepCloudFront, Status: Skipped, Detail: "not checked: " + plan.Message(err)}
	case err != nil:
		return Step{Name: StepCloudFront, err: err, isAside: true}
	case front.Domain == "" && !p.isUnassigned() && (found == nil || found.DomainName != host):
		return Step{Name: StepCloudFront, isAside: true, err: fmt.Errorf("no distribution of irsad's has the name %s, and CloudFront never gives a name twice. If it is one of yours, pass --public-by none --cloudfront-id ID in place of --cloudfront; if it was deleted, run `irsad destroy` at once, and start again with `irsad apply`", host)}
	case found == nil:
		return s.newDistributionStep(p, front, d.stored.known.Hosting.Distribution)
	}

	s.DistributionARN, d.next.Hosting.Distribution = found.ARN, found.ID
	p.result.CloudFront = &Distribution{ID: found.ID, DomainName: found.DomainName, front: front, isDeployed: found.Deployed}
	step := Step{Name: StepCloudFront, Detail: found.ID + " at " + found.DomainName, isAside: true}
	if front.Domain != "" {
		p.result.CloudFront.DNSRecord = front.Domain + ". CNAME " + found.DomainName + "."
		step.Detail += ", for the DNS record " + p.result.CloudFront.DNSRecord
	}
	if drift := front.Drift(found); len(drift) > 0 {
		p.result.CloudFront.isDeployed = false
		step.Changes = []Change{{
			Action: Update, Resource: "distribution", Name: found.ID, Details: []string{"~ " + strings.Join(drift, ", ")},
			do: p.unlessLeaving(func(ctx context.Context) error { return front.Repair(ctx, found) }),
		}}
	}
	return step
}

func (s *bucketSite) newDistributionStep(p *pass, front cdn.Front, former string) Step {
	if front.Domain != "" && front.Certificate == "" {
		return Step{Name: StepCloudFront, err: fmt.Errorf("a distribution for %s needs its certificate; request one from ACM in us-east-1, and pass its ARN as --cloudfront-certificate", front.Domain)}
	}
	s.DistributionARN = "(known after apply)" // only a plan gets past this step with it
	name := cmp.Or(front.Domain, UnassignedHost)
	return Step{Name: StepCloudFront, Detail: "a new distribution for s3://" + s.Name, relocates: true, Changes: []Change{{
		Action: Create, Resource: "distribution", Name: name, Details: []string{"+ origin access control", "+ origin s3://" + s.Name},
		do: p.unlessLeaving(func(ctx context.Context) error {
			id, err := front.Create(ctx, former)
			if err == nil {
				p.memory.distribution.Store(&id)
			}
			return err
		}),
	}}}
}

// awaitDeployment returns the distribution once every edge has its settings, or nil if it is gone.
func (p *pass) awaitDeployment(ctx context.Context, front cdn.Front, id, what string) (*cdn.Distribution, error) {
	began := time.Now()
	for delay, told := 250*time.Millisecond, (time.Time{}); ; delay = min(2*delay, 15*time.Second) {
		found, err := front.Find(ctx, id)
		if err != nil || found == nil || found.Deployed {
			return found, err
		}
		if time.Since(told) > 30*time.Second {
			told = time.Now()
			p.progress(Step{Name: StepCloudFront, Status: Waiting, Detail: fmt.Sprintf("%s is being %s, which takes minutes (%s so far); it is safe to stop, and run this again", id, what, time.Since(began).Round(time.Second))})
		}
		if time.Since(began) > deployTime || !pause(ctx, delay) {
			return nil, fmt.Errorf("the distribution %s is still being %s (%w); run this again", id, what, context.DeadlineExceeded)
		}
	}
}

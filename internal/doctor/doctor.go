// Package doctor walks the chain from a cluster to STS, and names the first broken
// link. It changes nothing, and assumes nothing about who set the chain up.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/shell"
)

// A Status is a check's outcome.
type Status string

// The outcomes.
const (
	Pass Status = "pass"
	Warn Status = "warn"
	Fail Status = "fail"
	Skip Status = "skip"
)

// A Check is one line of the report.
type Check struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is a command if it begins in lower case, and else a sentence.
	Fix string `json:"fix"`
}

// A Report is in chain order.
type Report struct {
	Checks []Check `json:"checks"`
}

// FirstFailure reports false if no check failed.
func (r Report) FirstFailure() (Check, bool) {
	if i := slices.IndexFunc(r.Checks, func(c Check) bool { return c.Status == Fail }); i >= 0 {
		return r.Checks[i], true
	}
	return Check{}, false
}

// IsProven reports whether STS itself has said yes.
func (r Report) IsProven() bool { return r.Checks[len(r.Checks)-1].Status == Pass }

func outcome(status Status) func(format string, args ...any) Check {
	return func(format string, args ...any) Check {
		return Check{Status: status, Detail: fmt.Sprintf(format, args...)}
	}
}

var pass, warn, fail, skip = outcome(Pass), outcome(Warn), outcome(Fail), outcome(Skip)

func (c Check) withFix(format string, args ...any) Check {
	c.Fix = fmt.Sprintf(format, args...)
	return c
}

type step struct {
	id string
	// needs are the IDs, or beginnings of IDs, of the checks that must not have failed.
	needs string
	run   func(context.Context) Check
}

func (e *exam) steps() []step {
	return []step{
		{"cluster.reachable", "", e.checkReachable},
		{"cluster.servers", "cluster.reachable", e.checkServers},
		{"cluster.token", "cluster.reachable", e.checkToken},
		{"cluster.clock", "cluster.token", e.checkClock},
		{"cluster.issuer", "cluster.token", e.checkIssuer},
		{"discovery.fetch", "cluster.issuer", e.fetchDiscovery},
		{"discovery.clock", "discovery.fetch", e.checkOutsideClock},
		{"discovery.tls", "discovery.fetch", func(context.Context) Check { return e.checkTLS(e.discovery) }},
		{"discovery.document", "discovery.", e.checkDiscovery},
		{"jwks.fetch", "discovery.", e.fetchJWKS},
		{"jwks.tls", "jwks.fetch", func(context.Context) Check { return e.checkTLS(e.jwks) }},
		{"jwks.document", "jwks.", e.checkJWKS},
		{"jwks.signature", "jwks.document", e.checkSignature},
		{"jwks.cluster-keys", "jwks.", e.checkClusterKeys},
		{"bucket.lifecycle", "", e.checkLifecycle},
		{"provider.exists", "cluster.issuer", e.checkProvider},
		{"provider.audience", "provider.exists", e.checkAudience},
		{"provider.thumbprint", "provider.exists discovery.tls jwks.tls", e.checkThumbprints},
		{"serviceaccount.exists", "cluster.reachable", e.checkServiceAccount},
		{"serviceaccount.role", "serviceaccount.exists", e.checkRoleNamed},
		{"trust.role", "serviceaccount.role", e.checkRoleExists},
		{"trust.policy", "trust.role cluster.issuer", e.checkTrust},
		{"injection.webhook", "serviceaccount.", e.checkWebhook},
		{"injection.certificate", "injection.webhook", e.checkWebhookCertificate},
		{"injection.dry-run", "injection.", e.checkDryRun},
		{"injection.config-file", "serviceaccount.", e.checkConfigFile},
		{"injection.variables", "injection.", e.checkVariables},
		{"injection.token-file", "injection.", e.checkTokenFile},
		{"injection.region", "injection.variables", e.checkRegion},
		{"sts.exchange", "cluster. discovery. jwks. provider. serviceaccount. trust.", e.checkExchange},
	}
}

// Run hands each check to progress as it ends.
func Run(ctx context.Context, options Options, progress func(Check)) Report {
	e := &exam{Options: options}
	e.learnSubject(ctx)
	var report Report
	var broken []brokenLink
	for _, s := range e.steps() {
		var check Check
		if cause := s.brokenBy(broken); cause != "" {
			check, broken = skip("waits for %s", cause), append(broken, brokenLink{s.id, cause})
		} else if check = s.run(ctx); check.Status == Fail {
			broken = append(broken, brokenLink{s.id, s.id})
		}
		if check == (Check{}) { // it does not apply to this issuer
			continue
		}
		check.ID, check.Detail, check.Fix = s.id, shell.Printable(check.Detail), shell.Printable(check.Fix)
		report.Checks = append(report.Checks, check)
		progress(check)
	}
	return report
}

// A brokenLink has failed, or waits for cause, which has.
type brokenLink struct{ id, cause string }

func (s step) brokenBy(broken []brokenLink) string {
	for _, link := range broken {
		if slices.ContainsFunc(strings.Fields(s.needs), func(need string) bool { return strings.HasPrefix(link.id, need) }) {
			return link.cause
		}
	}
	return ""
}

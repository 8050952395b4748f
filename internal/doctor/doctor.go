// Package doctor checks each link of the chain from a cluster to STS, and names the first broken one together with a fix.
// It changes nothing, and it also works on set-ups that irsad did not create.
//
// Start with [Run] and the list of steps below it. The checks are in the files check_*.go, by and large named after their IDs.
// To add a check, write a method of checker, and give it a row in that list.
package doctor

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/internal/store/s3store"
)

// Options say what to check, and hold the clients to check it with. At most one of ServiceAccount, Pod and Token is set.
type Options struct {
	ServiceAccount, Pod kube.ObjectName
	// Container names a container of Pod. If it is "", all containers are checked.
	Container string
	// Call, if it has an Action, is put to IAM's policy simulator.
	Call Call
	// Token is the content of --token-file. HasToken tells an empty file from no file.
	Token    string
	HasToken bool
	// IssuerURL and RoleARN, if set, are the values that the checks expect to find.
	IssuerURL, RoleARN string
	IssuerCAs          []*x509.Certificate
	Injection          inject.Settings
	// IsAudienceGiven is whether the user chose Injection.Audience, which is otherwise only the default.
	IsAudienceGiven bool

	// Cluster is nil if there is no cluster to ask.
	Cluster *client.Client
	// Servers asks the API servers of Cluster one by one.
	Servers *apiserver.Source
	AWS     *session.Session
	Tools   Tools
	// Notify tells the user why a check takes long.
	Notify func(string)
	// StoredObjects, if set, returns an issuer's objects in S3: its documents, and irsad's ledger. Either URL may be "".
	StoredObjects func(issuerURL, jwksURL string) []s3store.Object

	// isForPulls is whether the checks go by the role with which the kubelet pulls images, which no container needs.
	isForPulls bool
}

// Tools are the prefixes of the commands in printed fixes. They include the flags that select the same cluster and AWS account.
type Tools struct {
	Kubectl, AWS string
	// Apply and Migrate are irsad's own commands. They are "" unless irsad's settings name the issuer.
	Apply, Migrate string
}

// Run runs every check in order, and calls progress with each result as soon as it is known.
func Run(ctx context.Context, options Options, progress func(Check)) Report {
	c := &checker{Options: options}
	c.loadSubject(ctx)
	var report Report
	var failures []failure
	for _, step := range c.steps() {
		if c.isForPulls && strings.HasPrefix(step.id, "injection.") {
			continue
		}
		var check Check
		if cause := step.blockedBy(failures); cause != "" && c.isListed(step) {
			check = skip("requires %s, which failed", cause)
			failures = append(failures, failure{id: step.id, cause: cause})
		} else if cause == "" {
			check = step.run(ctx)
		}
		if check == notApplicable {
			continue
		}
		if check.Status == Fail {
			failures = append(failures, failure{id: step.id, cause: step.id})
		}
		check.ID = step.id
		check.Detail = c.printable(check.Detail)
		check.Fix = c.printable(check.Fix)
		report.Checks = append(report.Checks, check)
		progress(check)
	}
	return report
}

// A step is one check, and its place in the chain.
type step struct {
	id string
	// requires lists the checks that must not have failed, as IDs or prefixes of IDs with spaces between them.
	requires string
	run      func(context.Context) Check
}

// steps returns the checks in the order in which they run. A check may use whatever an earlier one has stored in c.
func (c *checker) steps() []step {
	return []step{
		{"cluster.reachable", "", c.checkReachable},
		{"cluster.servers", "cluster.reachable", c.checkServers},
		{"cluster.token", "cluster.reachable", c.checkToken},
		{"cluster.clock", "cluster.token", c.checkTokenTimes},
		{"cluster.issuer", "cluster.token", c.checkIssuer},
		{"discovery.fetch", "cluster.issuer", c.checkDiscoveryFetch},
		{"discovery.clock", "discovery.fetch", c.checkIssuerClock},
		{"discovery.tls", "discovery.fetch", func(context.Context) Check { return c.checkTLS(c.discovery) }},
		{"discovery.document", "discovery.", c.checkDiscoveryDocument},
		{"jwks.fetch", "discovery.", c.checkJWKSFetch},
		{"jwks.tls", "jwks.fetch", func(context.Context) Check { return c.checkTLS(c.jwks) }},
		{"jwks.document", "jwks.", c.checkJWKSDocument},
		{"jwks.signature", "jwks.document", c.checkSignature},
		{"jwks.cluster-keys", "jwks.", c.checkClusterKeys},
		{"bucket.lifecycle", "", c.checkLifecycle},
		{"provider.exists", "cluster.issuer", c.checkProviderExists},
		{"provider.audience", "provider.exists", c.checkAudience},
		{"provider.thumbprint", "provider.exists discovery.tls jwks.tls", c.checkThumbprints},
		{"serviceaccount.exists", "cluster.reachable", c.checkServiceAccountExists},
		{"serviceaccount.role", "serviceaccount.exists", c.checkServiceAccountRole},
		{"trust.role", "serviceaccount.role", c.checkRoleExists},
		{"trust.policy", "trust.role cluster.issuer", c.checkTrustPolicy},
		{"injection.webhook", "serviceaccount.", c.checkWebhook},
		{"injection.certificate", "injection.webhook", c.checkWebhookCertificate},
		{"injection.dry-run", "injection.", c.checkDryRun},
		{"injection.storage-driver", "serviceaccount.", c.checkDrivers},
		{"injection.config-file", "serviceaccount.", c.checkConfigFile},
		{"injection.variables", "injection.", c.checkVariables},
		{"injection.token-file", "injection.", c.checkTokenFile},
		{"injection.region", "injection.variables", c.checkRegion},
		{exchangeID, "cluster. discovery. jwks. provider. serviceaccount. trust.", c.checkExchange},
		{"permissions.policies", "trust.role", c.checkPolicies},
		{"permissions.action", "trust.role", c.checkCall},
		{"pull.role", "cluster.reachable discovery. jwks.", c.checkPullRole},
		{"pull.nodes", "cluster.reachable serviceaccount.", c.checkNodesMayAsk},
		{"pull.kubelet", "pull.nodes " + exchangeID, c.checkPullSucceeds},
		{"containers.other", "cluster.reachable discovery. jwks.", c.checkOtherContainers},
	}
}

// isListed is false for a check that few runs have, so that it is left out of the others even where a failure would skip it.
func (c *checker) isListed(s step) bool {
	switch s.id {
	case "injection.storage-driver":
		return c.driverCheck != notApplicable
	case "pull.role":
		return !c.isForPulls && c.hasPulls()
	case "pull.nodes", "pull.kubelet":
		return c.isForPulls
	case "permissions.action":
		return c.Call.Action != ""
	}
	return s.id != "containers.other"
}

// A failure is a check that failed, or that was skipped because one failed. cause is the ID of the check that really failed.
type failure struct{ id, cause string }

// blockedBy returns the ID of the failed check that keeps s from running, or "".
func (s step) blockedBy(failures []failure) string {
	for _, failed := range failures {
		matches := func(prefix string) bool { return strings.HasPrefix(failed.id, prefix) }
		if slices.ContainsFunc(strings.Fields(s.requires), matches) {
			return failed.cause
		}
	}
	return ""
}

package config

import (
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/distro"
)

// A Section groups settings in help and in the reference.
type Section string

// These are the sections, in the order in which help shows them.
const (
	KeySources Section = "Cluster and keys"
	Hosting    Section = "Hosting"
	AWS        Section = "AWS"
	Trust      Section = "Provider and ConfigMap"
	Ledger     Section = "Ledger"
	Fleets     Section = "Cluster API fleet"
	Consent    Section = "Consent (flags only; each applies once)"
	Once       Section = "Unattended"
	Rotation   Section = "Rotation"
	Canary     Section = "Canary"
	Daemon     Section = "Daemon"
	Subject    Section = "Subject"
	Log        Section = "Log"
	Injecting  Section = "Injection"
	Admission  Section = "Webhook"
	Role       Section = "Role"
	General    Section = "General"
)

// PassSections returns the sections that say what a pass does.
func PassSections() []Section { return []Section{KeySources, Hosting, AWS, Trust, Ledger, Fleets} }

// A setting is one row of the table from which the flags, the variables, the file's keys and the reference are made.
type setting struct {
	section Section
	name    string
	value   *value
	// usage names the argument in backquotes, as pflag wants it.
	usage string
}

// settings returns the table of all settings. Each row writes to its field of c.
func (c *Config) settings() []setting {
	return slices.Concat([]setting{
		{KeySources, "key", paths(&c.KeyFiles), "a `FILE` with signing keys of the cluster: PEM or JWKS; repeats"},
		{KeySources, "distro", one(&c.Distro, oneOf(distro.Names()...)),
			fmt.Sprintf("use this node's key file and kubeconfig, by the installer's `NAME`: %s", distro.Names())},
		{KeySources, "kubeconfig", path(&c.Kubeconfig), "kubeconfig `FILE` (default: as kubectl finds it, then in-cluster)"},
		{KeySources, "context", text(&c.Context), "the kubeconfig's context, by `NAME`"},
		{KeySources, "server", text(&c.Server), "the API server's `URL`; a bearer token goes in IRSAD_TOKEN"},
		{KeySources, "api-server", list(&c.APIServers, kube.ParseReplica),
			"also ask the API server replica at `URL` for its keys; repeats (default: those of the kubernetes EndpointSlice)"},
		{KeySources, "certificate-authority", path(&c.CertificateAuthority), "`FILE` with the CA of the API server"},
		{KeySources, "no-cluster", boolean(&c.NoCluster), "neither read from a cluster nor write to one"},
		{KeySources, "cluster-name", one(&c.ClusterName, parseClusterName), "the cluster's `NAME`, for the ledger, tags and roles' names"},

		{Hosting, "issuer-url", text(&c.IssuerURL),
			"the issuer's public `URL` (default: the bucket's); with no other hosting flag, someone else hosts it"},
		{Hosting, "jwks-path", text(&c.JWKSPath).withDefault("keys.json"),
			"the JWKS's `PATH` below the issuer URL; an existing issuer in a bucket keeps its path"},

		{AWS, "region", one(&c.Region, parseRegion), "the AWS `REGION`, which is also the bucket's (default: the AWS SDK's)"},
		{AWS, "aws-profile", text(&c.AWSProfile), "the AWS profile `NAME`, for irsad only and not for a kubeconfig's plugin"},
		{AWS, "account-id", one(&c.AccountID, parseAccountID), "the AWS account's `ID`; irsad refuses credentials for any other account"},

		{Trust, "audience", list(&c.Audiences, parseAudience).withDefault(defaultAudience), "the `AUDIENCE` of tokens for AWS; repeats"},
		{Trust, "thumbprint", thumbprints(&c.Thumbprints).withDefault("auto"),
			"the provider's thumbprints: auto, none, or a `LIST` of SHA-1 hashes"},
		{Trust, "issuer-ca", path(&c.IssuerCA), "`FILE` with the CA of an issuer that is not publicly trusted"},
		{Trust, "no-iam", boolean(&c.NoIAM), "do not create or change the IAM provider in the caller's account"},
		{Trust, "account-role", list(&c.AccountRoles, parseRoleARN),
			"the `ARN` of the role through which irsad reaches a further account with a provider; repeats"},
		{Trust, "external-id", one(&c.ExternalID, parseExternalID), "the external `ID` that the roles of --account-role require"},
		{Trust, "configmap", one(&c.ConfigMap, kube.ParseObjectName).withDefault("default/boilerplate-oidc-trust-policy"),
			"the trust-policy ConfigMap's `NAMESPACE/NAME`"},
		{Trust, "no-configmap", boolean(&c.NoConfigMap), "write no ConfigMap"},

		{Ledger, "state", one(&c.State, parseState), "the ledger's `PLACE`: s3://BUCKET[/PREFIX], secret://NAMESPACE/NAME, or dir"},
		{Ledger, "state-dir", path(&c.StateDir),
			"`DIR` for state on this machine: the ledger and the CA, or a spare copy of them (default: ~/.local/state/irsad)"},
		{Ledger, "key-retention", one(&c.KeyRetention, parseDuration).withDefault("25h"),
			"the `DURATION` for which a removed key stays published; an issuer keeps the longest that it was ever given"},

		{Consent, "adopt", boolean(&c.Adopt),
			"manage an existing issuer that irsad has no record of, or continue after losing the ledger or CA"},
		{Consent, "unlisted-keys", one(&c.UnlistedKeys, oneOf(KeepUnlisted, DropUnlisted)),
			"the `ACTION` for adopted keys that no key source lists: keep, for one --key-retention, or drop"},
		{Consent, "take-over", boolean(&c.TakeOver), "give the issuer to this cluster, and drop the former owner's keys"},
		{Consent, "shorten-retention", boolean(&c.ShortenRetention), "let --key-retention replace the issuer's longer retention"},

		{Once, "wait", one(&c.Wait, parseDuration), "retry for this `DURATION`, until there are keys and the issuer URL and API server answer"},
		{Once, "no-revive", boolean(&c.NoRevive), "do not recreate an issuer that was destroyed; use this for an unattended apply"},

		{Rotation, "cache-wait", one(&c.CacheWait, parseDuration).withDefault("1h"),
			"the `DURATION` for which the next key is public before anything signs with it"},

		{Canary, "canary-service-account", one(&c.CanaryServiceAccount, kube.ParseObjectName),
			"get test tokens for the ServiceAccount `NAMESPACE/NAME` (default: irsad's own, else default/default)"},
		{Canary, "canary-role-arn", one(&c.CanaryRoleARN, parseRoleARN), "also exchange the test token at STS, for the role `ARN`"},
		{Canary, "no-canary", boolean(&c.NoCanary), "get no test token in run and status"},

		{Daemon, "interval", one(&c.Interval, parseDuration).withDefault("5m"), "the `DURATION` between passes while no key changes"},
		{Daemon, "metrics-listen", one(&c.MetricsListen, parseAddress), "serve /metrics, /healthz and /readyz over HTTP on `ADDRESS`"},
		{Log, "log-format", one(&c.LogFormat, oneOf(JSON, Text)).withDefault("json"), "the log's `FORMAT`: json or text"},
		{Log, "log-level", one(&c.LogLevel, parseLevel).withDefault("info"), "the log's `LEVEL`: debug, info, warn or error"},

		{Subject, "service-account", one(&c.ServiceAccount, parseSubject), "the ServiceAccount's `NAMESPACE/NAME`; * and ? are wildcards"},
		{Role, "role-arn", one(&c.RoleARN, parseRoleARN), "the IAM role's `ARN`"},

		{General, "config", path(&c.File), "YAML `FILE` of settings, under their flags' names"},
	}, c.storingSettings(), c.servingSettings(), c.fleetSettings(), c.webhookSettings())
}

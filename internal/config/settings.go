package config

import (
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/distro"
)

// A Section groups settings in help. A command shows the sections that it uses.
type Section string

// The sections, in the order of help.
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

type setting struct {
	section Section
	name    string
	value   *value
	// usage names the argument in backquotes, as pflag wants it.
	usage string
}

func (c *Config) settings() []setting {
	return slices.Concat([]setting{
		{KeySources, "key", paths(&c.KeyFiles), "also publish the keys in `FILE`: PEM or JWKS; repeats"},
		{KeySources, "distro", one(&c.Distro, oneOf(distro.Names()...)), fmt.Sprintf("use this node's key file and kubeconfig, by the installer's `NAME`: %s", distro.Names())},
		{KeySources, "kubeconfig", path(&c.Kubeconfig), "kubeconfig `FILE` (default: as kubectl finds it, then in-cluster)"},
		{KeySources, "context", text(&c.Context), "the kubeconfig's context, by `NAME`"},
		{KeySources, "server", text(&c.Server), "the API server's `URL`; a bearer token goes in IRSAD_TOKEN"},
		{KeySources, "api-server", list(&c.APIServers, kube.ParseReplica), "also ask the API server replica at `URL` for its keys; repeats (default: those of the kubernetes EndpointSlice)"},
		{KeySources, "certificate-authority", path(&c.CertificateAuthority), "`FILE` with the CA of the API server"},
		{KeySources, "no-cluster", boolean(&c.NoCluster), "use no cluster: keys come from --key alone, and no ConfigMap is written"},
		{KeySources, "cluster-name", one(&c.ClusterName, parseClusterName), "the owner's `NAME` in the ledger and in tags"},

		{Hosting, "issuer-url", text(&c.IssuerURL), "the public `URL` (default: the bucket's); alone, it is checked and registered"},
		{Hosting, "jwks-path", text(&c.JWKSPath).or("keys.json"), "the JWKS's `PATH` below the issuer URL; an issuer in a bucket keeps the one that it has"},

		{AWS, "region", one(&c.Region, parseRegion), "the bucket's `REGION` (default: the AWS SDK's)"},
		{AWS, "aws-profile", text(&c.AWSProfile), "the AWS profile `NAME`, for irsad only and not for a kubeconfig's plugin"},
		{AWS, "account-id", one(&c.AccountID, parseAccountID), "the AWS account's `ID`; where irsad uses credentials, those of any other are refused"},

		{Trust, "audience", list(&c.Audiences, parseAudience).or(defaultAudience), "the `AUDIENCE` of tokens for AWS; repeats"},
		{Trust, "thumbprint", thumbprints(&c.Thumbprints).or("auto"), "the provider's thumbprints: auto, none, or a `LIST` of SHA-1 hashes"},
		{Trust, "issuer-ca", path(&c.IssuerCA), "`FILE` with the CA of an issuer that is not publicly trusted"},
		{Trust, "no-iam", boolean(&c.NoIAM), "leave the IAM provider in the caller's account to someone else"},
		{Trust, "account-role", list(&c.AccountRoles, parseRoleARN), "also keep a provider in the account of the role `ARN`, by assuming it; repeats"},
		{Trust, "external-id", one(&c.ExternalID, parseExternalID), "the external `ID` that those roles ask for"},
		{Trust, "configmap", one(&c.ConfigMap, parseObjectName).or("default/boilerplate-oidc-trust-policy"), "the trust-policy ConfigMap's `NAMESPACE/NAME`"},
		{Trust, "no-configmap", boolean(&c.NoConfigMap), "write no ConfigMap"},

		{Ledger, "state", one(&c.State, parseState), "the ledger's `PLACE`: s3://BUCKET[/PREFIX], secret://NAMESPACE/NAME, or dir"},
		{Ledger, "state-dir", path(&c.StateDir), "`DIR` for state on this machine: the ledger and the CA, or a spare copy of them (default: ~/.local/state/irsad)"},
		{Ledger, "key-retention", one(&c.KeyRetention, parseDuration).or("25h"), "the `DURATION` for which a key that vanished stays published; an issuer keeps the longest that it was given"},

		{Consent, "adopt", boolean(&c.Adopt), "take up documents, a provider or a ConfigMap that irsad has no record of, or go on without a lost ledger or CA"},
		{Consent, "unlisted-keys", one(&c.UnlistedKeys, oneOf(KeepUnlisted, DropUnlisted)), "the `FATE` of adopted keys that no source shows: keep, for one --key-retention, or drop"},
		{Consent, "take-over", boolean(&c.TakeOver), "give the issuer to this cluster, and drop the former owner's keys"},
		{Consent, "shorten-retention", boolean(&c.ShortenRetention), "let --key-retention replace a longer one that the issuer has"},

		{Once, "wait", one(&c.Wait, parseDuration), "try again, for this `DURATION`, until keys, the read-back and the API server are all there"},
		{Once, "no-revive", boolean(&c.NoRevive), "leave a destroyed issuer so, as an apply that no person starts should"},

		{Rotation, "cache-wait", one(&c.CacheWait, parseDuration).or("1h"), "the `DURATION` for which the next key is public before anything signs with it"},

		{Canary, "canary-service-account", one(&c.CanaryServiceAccount, parseObjectName), "get test tokens for the ServiceAccount `NAMESPACE/NAME` (default: irsad's own, else default/default)"},
		{Canary, "canary-role-arn", one(&c.CanaryRoleARN, parseRoleARN), "also exchange the test token at STS, for the role `ARN`"},
		{Canary, "no-canary", boolean(&c.NoCanary), "get no test token in run and status"},

		{Daemon, "interval", one(&c.Interval, parseDuration).or("5m"), "the `DURATION` between passes while no key changes"},
		{Daemon, "metrics-listen", one(&c.MetricsListen, parseAddress), "serve /metrics, /healthz and /readyz over HTTP on `ADDRESS`"},
		{Log, "log-format", one(&c.LogFormat, oneOf(JSON, Text)).or("json"), "the log's `FORMAT`: json or text"},
		{Log, "log-level", one(&c.LogLevel, parseLevel).or("info"), "the log's `LEVEL`: debug, info, warn or error"},

		{Subject, "service-account", one(&c.ServiceAccount, parseSubject), "the ServiceAccount's `NAMESPACE/NAME`; * and ? are wildcards"},
		{Role, "role-arn", one(&c.RoleARN, parseRoleARN), "the `ARN` of the role that the token is exchanged for"},

		{General, "config", path(&c.File), "YAML `FILE` of settings, under their flags' names"},
	}, c.storingSettings(), c.servingSettings(), c.fleetSettings(), c.webhookSettings())
}

package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/pod/inject"
)

const minCALifetime = 30 * time.Second

// Webhook holds the settings of the webhook's server. Those that AWS's webhook also has keep AWS's names and defaults.
type Webhook struct {
	BindAddress       string
	Port, MetricsPort uint16

	Namespace, Service string
	WatchesConfigMap   bool
	ScanInterval       time.Duration
	NoScan             bool

	InCluster                bool
	TLSSecret, Configuration string
	TLSHosts                 []string
	CALifetime               time.Duration
	TLSMinVersion            uint16
	CipherSuites             []uint16
}

type injection struct {
	inject.Settings
	composesRoleARN bool
}

// Injection returns the settings that pods get unless an annotation overrides them.
func (c *Config) Injection() inject.Settings {
	settings := c.injection.Settings
	settings.Audience = cmp.Or(settings.Audience, c.Audiences[0])
	settings.Expiration = max(settings.Expiration, inject.MinExpiration)
	if c.injection.composesRoleARN {
		settings.ComposeInAccount = c.AccountID
	}
	return settings
}

func (c *Config) webhookSettings() []setting {
	pods := &c.injection
	server := &c.Webhook
	return []setting{
		{Injecting, "aws-default-region", one(&pods.Region, parseRegion), "give pods this `REGION`"},
		{Injecting, "sts-regional-endpoint", boolean(&pods.RegionalSTS), "have pods use their region's STS"},
		{Injecting, "token-audience", one(&pods.Audience, parseAudience),
			"the `AUDIENCE` of pods' tokens (default: the first --audience, which is " + defaultAudience + ")"},
		{Injecting, "token-expiration", one(&pods.Expiration, parseSeconds).withDefault("86400"), "the lifetime of pods' tokens, in `SECONDS`"},
		{Injecting, "token-mount-path",
			one(&pods.MountPath, inject.ParseContainerPath).withDefault("/var/run/secrets/eks.amazonaws.com/serviceaccount"),
			"the token's `DIR` in a container"},
		{Injecting, "annotation-prefix", one(&pods.AnnotationPrefix, parseDNSName).withDefault("eks.amazonaws.com"),
			"the `PREFIX` of role-arn and the other annotations"},
		{Injecting, "session-name-from-pod", boolean(&pods.SessionNameFromPod), "name each role session after its pod"},
		{Injecting, "compose-role-arn", boolean(&pods.composesRoleARN), "in the webhook, expand a role's bare name to an ARN in --account-id"},

		{Admission, "port", one(&server.Port, parsePort).withDefault("443"), "serve /mutate, /healthz and /readyz over HTTPS on this `PORT`"},
		{Admission, "metrics-port", one(&server.MetricsPort, parsePort).withDefault("9999"),
			"serve /metrics and the probes over HTTP on this `PORT`; 0 for none"},
		{Admission, "bind-address", one(&server.BindAddress, parseIP), "the `IP` for both ports (default: all)"},
		{Admission, "namespace", one(&server.Namespace, parseDNSLabel).withDefault("eks"),
			"the `NAMESPACE` of the webhook's Service, Secret and ConfigMap"},
		{Admission, "watch-config-map", boolean(&server.WatchesConfigMap), "also take roles from the ConfigMap pod-identity-webhook"},
		{Admission, "scan-interval", one(&server.ScanInterval, parseDuration).withDefault("30s"),
			"the minimum `DURATION` between scans for pods that lack their role"},
		{Admission, "no-scan", boolean(&server.NoScan), "do not scan for pods that lack their role"},
		{Admission, "in-cluster", boolean(&server.InCluster).withDefault("true"),
			"keep a CA in --tls-secret, unless --tls-cert is given; if false, --tls-cert defaults to /etc/webhook/certs/tls.crt"},
		{Admission, "tls-secret", one(&server.TLSSecret, parseDNSName).withDefault("pod-identity-webhook"),
			"the `NAME` of the Secret for the replicas' CA"},
		{Admission, "service-name", one(&server.Service, parseDNSLabel).withDefault("pod-identity-webhook"),
			"the `NAME` of the Service through which the API server calls the webhook"},
		{Admission, "tls-host", list(&server.TLSHosts, parseHost), "a `HOST` in the url by which the API server calls the webhook; repeats"},
		{Admission, "webhook-configuration", one(&server.Configuration, parseDNSName),
			"the `NAME` of the MutatingWebhookConfiguration whose caBundle irsad updates (default: the Service's)"},
		{Admission, "ca-lifetime", one(&server.CALifetime, parseDuration).withDefault("8760h"),
			"the `DURATION` of each CA; the next is made after two thirds of it"},
		{Admission, "tls-min-version", one(&server.TLSMinVersion, parseTLSVersion).withDefault("1.2"), "the oldest `VERSION` of TLS: 1.2 or 1.3"},
		{Admission, "tls-cipher-suites", cipherSuites(&server.CipherSuites), "the `LIST` of suites for TLS 1.2, by IANA's names (default: Go's)"},
	}
}

func parseSeconds(text string) (int64, error) {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("must be a number of seconds, such as 86400")
	}
	return seconds, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("must be a port's number, such as 8443; an address goes in --bind-address")
	}
	return uint16(port), nil
}

func parseIP(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil {
		return "", errors.New("must be an IP address, such as 127.0.0.1")
	}
	return text, nil
}

func parseHost(text string) (string, error) {
	if _, err := parseIP(text); err == nil {
		return text, nil
	}
	if host, err := parseDNSName(strings.ToLower(text)); err == nil {
		return host, nil
	}
	return "", errors.New("must be a host's name or IP address, with no scheme or port")
}

func parseTLSVersion(text string) (uint16, error) {
	switch text {
	case "1.2", "VersionTLS12":
		return tls.VersionTLS12, nil
	case "1.3", "VersionTLS13":
		return tls.VersionTLS13, nil
	}
	return 0, errors.New("must be 1.2 or 1.3; no API server needs an older one")
}

func cipherSuites(target *[]uint16) *value {
	return &value{isList: true, set: func(text string) error {
		known := tls.CipherSuites()
		for _, name := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
			i := slices.IndexFunc(known, func(suite *tls.CipherSuite) bool { return suite.Name == name })
			if i < 0 {
				return errors.New("must list secure suites, such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256")
			}
			*target = append(*target, known[i].ID)
		}
		return nil
	}}
}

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

// Webhook is the settings of its server. Where AWS's webhook has one, the name and default are AWS's.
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

// Injection returns what pods get where no annotation says otherwise.
func (c *Config) Injection() inject.Settings {
	s := c.injection.Settings
	s.Audience, s.Expiration = cmp.Or(s.Audience, c.Audiences[0]), max(s.Expiration, inject.MinExpiration)
	if c.injection.composesRoleARN {
		s.ComposeInAccount = c.AccountID
	}
	return s
}

func (c *Config) webhookSettings() []setting {
	i, w := &c.injection, &c.Webhook
	return []setting{
		{Injecting, "aws-default-region", one(&i.Region, parseRegion), "give pods this `REGION`"},
		{Injecting, "sts-regional-endpoint", boolean(&i.RegionalSTS), "have pods use their region's STS"},
		{Injecting, "token-audience", one(&i.Audience, parseAudience), "the `AUDIENCE` of pods' tokens (default: the first --audience, which is " + defaultAudience + ")"},
		{Injecting, "token-expiration", one(&i.Expiration, parseSeconds).or("86400"), "the lifetime of pods' tokens, in `SECONDS`"},
		{Injecting, "token-mount-path", one(&i.MountPath, parseMountPath).or("/var/run/secrets/eks.amazonaws.com/serviceaccount"), "the token's `DIR` in a container"},
		{Injecting, "annotation-prefix", one(&i.AnnotationPrefix, parseDNSName).or("eks.amazonaws.com"), "the `PREFIX` of role-arn and the other annotations"},
		{Injecting, "session-name-from-pod", boolean(&i.SessionNameFromPod), "name each role session after its pod"},
		{Injecting, "compose-role-arn", boolean(&i.composesRoleARN), "in the webhook, take a role's bare name as one of --account-id"},

		{Admission, "port", one(&w.Port, parsePort).or("443"), "serve /mutate, /healthz and /readyz over HTTPS on this `PORT`"},
		{Admission, "metrics-port", one(&w.MetricsPort, parsePort).or("9999"), "serve /metrics and the probes over HTTP on this `PORT`; 0 for none"},
		{Admission, "bind-address", one(&w.BindAddress, parseIP), "the `IP` for both ports (default: all)"},
		{Admission, "namespace", one(&w.Namespace, parseDNSLabel).or("eks"), "the `NAMESPACE` of the webhook's Service, Secret and ConfigMap"},
		{Admission, "watch-config-map", boolean(&w.WatchesConfigMap), "also take roles from the ConfigMap pod-identity-webhook"},
		{Admission, "scan-interval", one(&w.ScanInterval, parseDuration).or("30s"), "the least `DURATION` between scans for pods that lack their role"},
		{Admission, "no-scan", boolean(&w.NoScan), "do not scan"},
		{Admission, "in-cluster", boolean(&w.InCluster).or("true"), "keep a CA in --tls-secret, unless --tls-cert is given; if false, that defaults to /etc/webhook/certs/tls.crt"},
		{Admission, "tls-secret", one(&w.TLSSecret, parseDNSName).or("pod-identity-webhook"), "the `NAME` of the Secret for the replicas' CA"},
		{Admission, "service-name", one(&w.Service, parseDNSLabel).or("pod-identity-webhook"), "the `NAME` of the Service by which the API server calls"},
		{Admission, "tls-host", list(&w.TLSHosts, parseHost), "a `HOST` by which it calls, in a url; repeats"},
		{Admission, "webhook-configuration", one(&w.Configuration, parseDNSName), "the `NAME` of the MutatingWebhookConfiguration whose caBundle to keep (default: the Service's)"},
		{Admission, "ca-lifetime", one(&w.CALifetime, parseDuration).or("8760h"), "the `DURATION` of each CA; the next is made after two thirds of it"},
		{Admission, "tls-min-version", one(&w.TLSMinVersion, parseTLSVersion).or("1.2"), "the oldest `VERSION` of TLS: 1.2 or 1.3"},
		{Admission, "tls-cipher-suites", cipherSuites(&w.CipherSuites), "the `LIST` of suites for TLS 1.2, by IANA's names (default: Go's)"},
	}
}

var (
	parseDNSLabel  = matching(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`, "must be at most 63 lower-case letters, digits and hyphens")
	parseDNSName   = matching(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`, "must be lower-case letters, digits, dots and hyphens")
	parseMountPath = inject.ParseContainerPath
)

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

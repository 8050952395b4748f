// Package config holds irsad's settings. Each is a flag, an IRSAD_* variable
// and a key in a YAML file, in that order of precedence.
package config

import (
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/shell"
)

// A Config is every setting. settings.go says what each means.
type Config struct {
	File string

	ClusterName          string
	Kubeconfig, Context  string
	Server               string
	CertificateAuthority string
	APIServers           []string
	// Token comes from IRSAD_TOKEN alone: flags show in ps, and config files get committed.
	Token     string
	NoCluster bool
	KeyFiles  []string
	Distro    distro.Name

	IssuerURL, JWKSPath string

	Storing
	Serving
	Fleet Fleet

	Region, AWSProfile, AccountID string

	Audiences    []string
	Thumbprints  Thumbprints
	IssuerCA     string
	NoIAM        bool
	AccountRoles []string
	ExternalID   string

	ConfigMap   kube.ObjectName
	NoConfigMap bool

	State        State
	StateDir     string
	KeyRetention time.Duration

	Wait      time.Duration
	NoRevive  bool
	CacheWait time.Duration

	CanaryServiceAccount kube.ObjectName
	CanaryRoleARN        string
	NoCanary             bool

	Interval      time.Duration
	MetricsListen string
	LogFormat     LogFormat
	LogLevel      slog.Level

	ServiceAccount policy.Subject
	RoleARN        string

	Webhook Webhook
	// injection is completed by Injection.
	injection injection

	Adopt, TakeOver, ShortenRetention bool
	UnlistedKeys                      UnlistedKeys

	given []given
}

// ClusterOptions say how to find the cluster.
func (c *Config) ClusterOptions(timeout time.Duration) client.Options {
	return client.Options{
		Kubeconfig: c.Kubeconfig, Context: c.Context, Server: c.Server,
		CertificateAuthority: c.CertificateAuthority, Token: c.Token, Timeout: timeout,
	}
}

// UnlistedKeys is the decision on adopted keys that no source shows.
type UnlistedKeys string

// The decisions.
const (
	KeepUnlisted UnlistedKeys = "keep"
	DropUnlisted UnlistedKeys = "drop"
)

// A LogFormat is one of log/slog's.
type LogFormat string

// The formats.
const (
	JSON LogFormat = "json"
	Text LogFormat = "text"
)

// NewLogger returns one that writes in this format.
func (f LogFormat) NewLogger(w io.Writer, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if f == Text {
		return slog.New(slog.NewTextHandler(w, options))
	}
	return slog.New(slog.NewJSONHandler(w, options))
}

// Thumbprints is the choice of what to send IAM. The zero value is "auto".
type Thumbprints struct {
	None bool
	// List is in lower-case hex.
	List []string
}

// State is where the ledger lives. The zero value leaves that to the way of hosting.
type State struct {
	InDir          bool
	Secret         kube.ObjectName
	Bucket, Prefix string
}

// defaultAudience is the one that AWS's SDKs and webhook assume, in every partition.
const defaultAudience = "sts.amazonaws.com"

// AudienceFlags returns what a printed command needs to have the same audiences.
func AudienceFlags(audiences []string) string {
	if slices.Equal(audiences, []string{defaultAudience}) {
		return ""
	}
	return AudienceSettings(audiences)
}

// AudienceSettings is AudienceFlags that spells out the default too.
func AudienceSettings(audiences []string) (flags string) {
	for _, audience := range audiences {
		flags += " --audience=" + shell.Quote(audience)
	}
	return flags
}

// KubectlFlags returns what a printed kubectl needs to reach the same cluster, each with a space after it.
func (c *Config) KubectlFlags() (flags string) {
	if c.Kubeconfig != "" {
		flags += "--kubeconfig=" + shell.Quote(c.Kubeconfig) + " "
	}
	if c.Context != "" {
		flags += "--context=" + shell.Quote(c.Context) + " "
	}
	return flags
}

// PassFlags returns what a printed irsad command needs to have the same issuer, each with a space before it.
func (c *Config) PassFlags() (flags string) {
	for _, s := range new(Config).settings() {
		for _, g := range c.given {
			if g.name == s.name && slices.Contains(PassSections(), s.section) {
				flags += " --" + g.name + "=" + shell.Quote(g.text)
			}
		}
	}
	return flags
}

// Package config holds irsad's settings. Each is a flag, an IRSAD_* variable
// and a key in a YAML file, in that order of precedence.
//
// Start with the table in settings.go, which declares the settings, and with [Loader.Load], which reads them into a [Config].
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

// A Config holds the value of every setting. The help texts in settings.go say what each means.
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

	Storage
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
	// injection is read through Injection, which adds the defaults that depend on other settings.
	injection injection

	Adopt, TakeOver, ShortenRetention bool
	UnlistedKeys                      UnlistedKeys

	// IsAttended is no setting. The command sets it if a person may be answering the prompts of a credential process or plugin.
	IsAttended bool

	isForSelftest bool
	// given holds each value as the user wrote it, so that irsad can repeat it in files and printed commands.
	given []givenValue
}

// ClusterOptions returns the settings that find the cluster, with a timeout for each call.
func (c *Config) ClusterOptions(timeout time.Duration) client.Options {
	return client.Options{
		Kubeconfig:           c.Kubeconfig,
		Context:              c.Context,
		Server:               c.Server,
		CertificateAuthority: c.CertificateAuthority,
		Token:                c.Token,
		Timeout:              timeout,
		IsAttended:           c.IsAttended,
	}
}

// UnlistedKeys says what --adopt does with published keys that no key source lists.
type UnlistedKeys string

// These are the values of --unlisted-keys.
const (
	KeepUnlisted UnlistedKeys = "keep"
	DropUnlisted UnlistedKeys = "drop"
)

// A LogFormat chooses a handler of log/slog.
type LogFormat string

// These are the values of --log-format.
const (
	JSON LogFormat = "json"
	Text LogFormat = "text"
)

// NewLogger returns a logger that writes to w in this format.
func (f LogFormat) NewLogger(w io.Writer, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if f == Text {
		return slog.New(slog.NewTextHandler(w, options))
	}
	return slog.New(slog.NewJSONHandler(w, options))
}

// Thumbprints says which thumbprints the IAM provider gets. The zero value is "auto".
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

// defaultAudience is the audience that AWS's SDKs and webhook assume, in every partition.
const defaultAudience = "sts.amazonaws.com"

// AudienceFlags returns the --audience flags for a printed command, or "" if the audiences are the default.
func AudienceFlags(audiences []string) string {
	if slices.Equal(audiences, []string{defaultAudience}) {
		return ""
	}
	return AudienceSettings(audiences)
}

// AudienceSettings returns an --audience flag for each audience, even the default one. Each flag has a space before it.
func AudienceSettings(audiences []string) (flags string) {
	for _, audience := range audiences {
		flags += " --audience=" + shell.Quote(audience)
	}
	return flags
}

// KubectlFlags returns the flags with which a printed kubectl command reaches the same cluster. Each has a space after it.
func (c *Config) KubectlFlags() (flags string) {
	if c.Kubeconfig != "" {
		flags += "--kubeconfig=" + shell.Quote(c.Kubeconfig) + " "
	}
	if c.Context != "" {
		flags += "--context=" + shell.Quote(c.Context) + " "
	}
	return flags
}

// PassFlags returns the flags with which a printed irsad command works on the same issuer. Each has a space before it.
// The config file is named in place of its settings, unless it would also choose the command's role or ServiceAccount.
func (c *Config) PassFlags() (flags string) {
	namesFile := c.File != "" && !slices.ContainsFunc(c.given, func(given givenValue) bool {
		return given.isFromFile && (given.name == "role-arn" || given.name == "service-account")
	})
	if namesFile {
		flags = " --config " + shell.Quote(c.File)
	}
	for _, s := range new(Config).settings() {
		if !slices.Contains(PassSections(), s.section) {
			continue
		}
		for _, given := range c.given {
			if given.name == s.name && (!namesFile || !given.isFromFile) {
				flags += " --" + s.name + "=" + shell.Quote(given.text)
			}
		}
	}
	return flags
}

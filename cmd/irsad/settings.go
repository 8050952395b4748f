package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
)

// A settingsUse says which settings a command reads. Every command accepts them all, so that one config file serves each.
type settingsUse struct {
	// sections may have an effect on the command. So may the single settings in common and others.
	sections []config.Section
	// common and others are names with spaces between them. --help lists those in common, and --help-all lists everything.
	common, others string
	// ignored names the settings of those sections that have no effect all the same.
	ignored string
	// adopts is whether --adopt makes the command look for the bucket behind --issuer-url.
	adopts bool
}

// settingsOf returns the zero value for a command that reads no settings.
func settingsOf(cmd *cobra.Command) settingsUse {
	const (
		issuer  = "bucket prefix issuer-url region "
		cluster = "kubeconfig context no-cluster "
		usual   = issuer + cluster + "aws-profile fleet member "
		hosting = "cloudfront web-root listen key distro cluster-name audience "
		pods    = "aws-default-region token-audience token-expiration "
		connect = "kubeconfig context server certificate-authority "

		// Only a whole pass writes the ConfigMap and creates providers, and only one that touches keys fetches or ages them.
		ofApply = "configmap no-configmap provider-quota "
		ofKeys  = "thumbprint key-retention "
	)
	// Whatever works on an issuer finds it, its ledger and its cluster as a pass does.
	onIssuer := func(common string, more ...config.Section) settingsUse {
		return settingsUse{sections: append(config.PassSections(), more...), common: common, others: "canary-service-account"}
	}
	adopting := func(use settingsUse) settingsUse {
		use.adopts = true
		return use
	}
	ignoring := func(names string, use settingsUse) settingsUse {
		use.ignored = names
		return use
	}
	switch nameOf(cmd) {
	case "init":
		return onIssuer(issuer+cluster+"aws-profile cloudfront listen key cluster-name",
			config.Once, config.Rotation, config.Canary, config.Daemon, config.Log, config.Subject, config.Role, config.Injecting)
	case "plan":
		use := adopting(onIssuer(usual+hosting+"adopt", config.Consent))
		use.others += " no-revive"
		return use
	case "apply":
		return adopting(onIssuer(usual+hosting+"adopt wait", config.Once, config.Consent))
	case "run":
		return adopting(onIssuer(issuer+cluster+hosting+"fleet acme interval metrics-listen log-level",
			config.Daemon, config.Log, config.Canary, config.Consent))
	case "status":
		return onIssuer(usual+"state state-dir canary-role-arn", config.Canary, config.Consent)
	case "destroy":
		return onIssuer(usual+"state state-dir", config.Consent)
	case "keys list":
		return ignoring(ofApply, onIssuer(usual+"state state-dir", config.Consent))
	case "keys revoke":
		return ignoring(ofApply, adopting(onIssuer(usual+"state state-dir adopt", config.Consent)))
	case "keys rotate":
		return ignoring(ofApply, onIssuer(usual+"state state-dir api-server cache-wait", config.Rotation))
	case "migrate":
		return onIssuer(usual + "api-server canary-service-account")
	case "doctor":
		return onIssuer("service-account role-arn issuer-url issuer-ca kubeconfig context aws-profile fleet member",
			config.Subject, config.Role, config.Injecting)
	case "audit":
		return onIssuer(cluster+"aws-profile account-role fleet member", config.Injecting)
	case "role create": // It passes its settings on to the commands that it prints.
		return onIssuer("service-account role-arn "+usual, config.Subject, config.Role, config.Injecting)
	case "role delete":
		return ignoring(ofApply+ofKeys, onIssuer("service-account role-arn "+usual, config.Subject, config.Role, config.Injecting))
	case "role list":
		return ignoring(ofApply+ofKeys, onIssuer("service-account "+usual, config.Subject))
	case "role apply":
		return ignoring(ofApply+ofKeys, onIssuer(usual+"cluster-name", config.Injecting))
	case "role check":
		return settingsUse{common: "cluster-name"}
	case "selftest":
		return settingsUse{
			sections: []config.Section{config.Hosting, config.AWS},
			common:   issuer + "aws-profile cloudfront cache-wait",
			others:   "audience thumbprint issuer-ca key-retention fleet member",
		}
	case "webhook":
		return settingsUse{
			sections: []config.Section{config.Injecting, config.Admission, config.Log},
			common:   pods + "sts-regional-endpoint port namespace service-name tls-cert tls-key kubeconfig log-level",
			others:   connect + "audience account-id",
		}
	case "render jwks":
		return ignoring(ofApply+ofKeys, onIssuer("key "+cluster))
	case "render discovery":
		return ignoring(ofApply+ofKeys, onIssuer(issuer+"jwks-path"))
	case "render trust-policy":
		return ignoring(ofApply+ofKeys, onIssuer("service-account account-id audience "+issuer, config.Subject))
	case "render permissions":
		return onIssuer(issuer+"account-id cloudfront no-iam account-role state fleet adopt", config.Consent)
	case "render ignition", "render cloud-init":
		return onIssuer(issuer+"distro key cluster-name wait", config.Once)
	case "render cluster-api":
		return onIssuer(issuer + "fleet cluster-buckets aws-default-region")
	case "render helm-values":
		use := onIssuer(issuer, config.Canary, config.Daemon, config.Log, config.Injecting)
		use.others += " watch-config-map no-scan scan-interval ca-lifetime tls-min-version tls-cipher-suites"
		return use
	case "render admission-policy":
		return settingsUse{
			sections: []config.Section{config.Injecting},
			common:   pods + "sts-regional-endpoint",
			others:   connect + "audience fleet member",
		}
	case "render aws-config":
		return settingsUse{sections: []config.Section{config.Injecting}, common: "role-arn region account-id " + pods, others: "audience"}
	case "render apiserver-issuer":
		return settingsUse{common: "issuer-url"}
	case "render ecr-credential-provider":
		return settingsUse{common: "audience"}
	}
	return settingsUse{}
}

// nameOf returns a command's name as it is typed after "irsad".
func nameOf(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "irsad ") }

func (u settingsUse) readsAny() bool { return u.common != "" }

func (u settingsUse) isCommon(flag config.Flag) bool {
	return u.readsAny() && flag.Section == config.General || slices.Contains(strings.Fields(u.common), flag.Name)
}

func (u settingsUse) reads(flag config.Flag) bool {
	if slices.Contains(strings.Fields(u.ignored), flag.Name) {
		return false
	}
	return u.isCommon(flag) || slices.Contains(u.sections, flag.Section) || slices.Contains(strings.Fields(u.others), flag.Name)
}

// checkFlags warns of each setting on the command line that cmd does not read. Variables and the file are shared, and get no warning.
func (c *cli) checkFlags(cmd *cobra.Command, _ []string) error {
	use := settingsOf(cmd)
	for _, flag := range c.loader.Flags() {
		switch {
		case !flag.Changed || use.reads(flag) || cmd.HasSubCommands():
		case flag.Section == config.Admission:
			return fmt.Errorf("--%s is for `irsad webhook` alone; see `%s --help`", flag.Name, cmd.CommandPath())
		default:
			printWarning(cmd, fmt.Sprintf("--%s has no effect on `%s`", flag.Name, cmd.CommandPath()))
		}
	}
	return nil
}

// usualConfigFile is what `irsad init` writes. It is read only if it is named, because a file that came with
// a folder could send the user's credentials to another server.
const usualConfigFile = "irsad.yaml"

// mentionUnreadFile names an irsad.yaml in the working directory, if the command has no issuer and would take one.
func mentionUnreadFile(cmd *cobra.Command, settings config.Config) {
	hasIssuer := settings.File != "" || settings.Hosts() || settings.IssuerURL != "" || settings.Fleet.ClusterBuckets
	if hasIssuer || cmd.Name() == "init" || !slices.Contains(settingsOf(cmd).sections, config.Ledger) {
		return
	}
	if _, err := os.Stat(usualConfigFile); err == nil {
		fmt.Fprintf(stderrOf(cmd), "irsad: %[1]s in this folder is not being read; to use it, pass --config %[1]s\n", usualConfigFile)
	}
}

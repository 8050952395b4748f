package initial

import (
	"strings"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/shell"
)

// A Next is one thing for the user to do.
type Next struct {
	Purpose string `json:"purpose"`
	Command string `json:"command,omitempty"`
}

// A Path is the way from the settings to a pod with a role. `irsad init` prints all of it, and each command on it prints the rest.
type Path struct {
	settings config.Config
	// flags repeat the settings on a command line. Each has a space before it.
	flags string
}

// PathFor returns the path whose commands have the same settings.
func PathFor(settings config.Config) Path {
	path := Path{settings: settings, flags: settings.PassFlags()}
	if settings.Fleet.Enabled && !settings.Fleet.NamesMember() {
		path.flags += " --member NAMESPACE/NAME"
	}
	return path
}

func (p Path) command(name string) string { return "irsad " + name + p.flags }

// afterInit returns the whole path. installer is the --distro that the user passed, if any.
// It is repeated in the commands because, in the config file, that key would make irsad read a node's key file and kubeconfig.
func afterInit(result Result, settings config.Config, installer distro.Name) (steps []Next) {
	p := Path{settings: settings, flags: settings.PassFlagsOnceSavedAs(result.File)}
	migrate := p.migrate()
	if installer != "" {
		migrate.Command += " --distro " + string(installer)
	}
	clusterExists := result.Server != ""
	switch {
	case !clusterExists && installer == "":
		steps = append(steps,
			Next{"Get the settings for a new cluster, with your installer as NAME", migrate.Command + " --no-cluster --distro NAME"})
	case !clusterExists:
		steps = append(steps, Next{"Create the cluster with the settings that this prints", migrate.Command + " --no-cluster"})
	case len(settings.KeyFiles) == 0 && !strings.HasPrefix(result.SigningIssuer, "https://"):
		steps = append(steps, Next{
			Purpose: "Add `key: FILE` to the file, with the API server's --service-account-key-file: irsad has no JWKS endpoint to read",
		})
	}

	switch {
	case result.RegisterOnly:
		steps = append(steps, Next{"Check the issuer and register it; --dry-run only shows the changes", p.command("apply")})
	case settings.Listen != "":
		steps = append(steps, Next{"Serve the documents and register the issuer; keep this running", p.command("run")})
	default:
		steps = append(steps, Next{"Publish the keys and register the issuer; --dry-run only shows the changes", p.command("apply")})
	}
	if clusterExists && result.SigningIssuer != result.IssuerURL {
		steps = append(steps, migrate)
	}
	return append(steps, p.AfterMigration()...)
}

func (p Path) migrate() Next {
	return Next{"Move the API servers to the issuer, one checked step at a time", p.command("migrate")}
}

// FromMigration returns the steps that follow `irsad apply` on a cluster that signs with another issuer.
func (p Path) FromMigration() []Next { return append([]Next{p.migrate()}, p.AfterMigration()...) }

// AfterMigration returns the steps that follow once the cluster signs with the issuer.
func (p Path) AfterMigration() (steps []Next) {
	c := p.settings
	if c.Fleet.Enabled { // The fleet's daemon follows the keys, and its add-on has the webhook.
		return []Next{p.firstRole()}
	}
	if p.suitsTheChart() {
		ownRole := Next{"Give irsad a role of its own, so that it needs no access key", p.command("role create") + " --for-irsad"}
		return append([]Next{ownRole}, p.AfterOwnRole("ROLE_ARN")...)
	}
	if c.Bucket != "" || c.WebRoot != "" {
		steps = append(steps, Next{"Follow key changes; keep this running", p.command("run")})
	}
	return append(steps, p.install("Install the webhook, which gives pods their role", " --no-issuer"), p.firstRole())
}

// suitsTheChart reports whether pods can keep the issuer current: with no file from this machine, and on a role of that issuer.
func (p Path) suitsTheChart() bool {
	c := p.settings
	hasOwnSources := len(c.KeyFiles) > 0 || c.Distro != ""
	return c.Bucket != "" && c.S3Endpoint == "" && !hasOwnSources && !c.State.InDir && c.State.Secret.Name == ""
}

// AfterOwnRole returns the steps that follow once irsad has that role.
func (p Path) AfterOwnRole(roleARN string) []Next {
	const purpose = "Install irsad, which follows key changes, and its webhook, which gives pods their role"
	return []Next{p.install(purpose, " --irsad-role "+shell.Quote(roleARN)), p.firstRole()}
}

func (p Path) install(purpose, flags string) Next {
	helm := "helm upgrade --install irsad CHART --namespace irsad --create-namespace --values - --wait"
	c := p.settings
	for _, flag := range [][2]string{
		{"kubeconfig", c.Kubeconfig}, {"kube-context", c.Context}, {"kube-apiserver", c.Server}, {"kube-ca-file", c.CertificateAuthority},
	} {
		if flag[1] != "" {
			helm += " --" + flag[0] + "=" + shell.Quote(flag[1])
		}
	}
	if c.NoCluster {
		purpose += ". Point Helm at this issuer's cluster"
	}
	return Next{
		Purpose: purpose + ". IMAGE is your copy of irsad's image, and CHART is its chart",
		Command: p.command("render helm-values") + " --image IMAGE" + flags + " | " + helm,
	}
}

func (p Path) firstRole() Next {
	return Next{"Give a ServiceAccount a role", p.command("role create") + " --service-account NAMESPACE/NAME --policy-arn ARN"}
}

// AfterRole returns the step that follows once a ServiceAccount has a role.
func (p Path) AfterRole(serviceAccount string) []Next {
	return []Next{{"Check that its new pods get credentials", p.command("doctor") + " --service-account " + shell.Quote(serviceAccount)}}
}

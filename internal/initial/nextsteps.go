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

// nextSteps returns what the user should do after init. installer is the --distro that the user passed, if any.
// It is repeated in the commands because, in the config file, that key would make irsad read a node's key file and kubeconfig.
func nextSteps(result Result, settings config.Config, installer distro.Name) (steps []Next) {
	command := func(name string) string { return "irsad " + name + " --config " + shell.Quote(result.File) }
	migrate := command("migrate")
	if installer != "" {
		migrate += " --distro " + string(installer)
	}
	clusterExists := result.Server != ""
	switch {
	case !clusterExists && installer == "":
		steps = append(steps, Next{"Get the settings for a new cluster, with your installer as NAME", migrate + " --no-cluster --distro NAME"})
	case !clusterExists:
		steps = append(steps, Next{"Create the cluster with the settings that this prints", migrate + " --no-cluster"})
	case len(settings.KeyFiles) == 0 && !strings.HasPrefix(result.SigningIssuer, "https://"):
		steps = append(steps, Next{
			Purpose: "Add `key: FILE` to the file, with the API server's --service-account-key-file: irsad has no JWKS endpoint to read",
		})
	}

	steps = append(steps, Next{"See what irsad would change", command("plan")})
	switch {
	case result.RegisterOnly:
		steps = append(steps, Next{"Check the issuer and register it; irsad hosts nothing", command("apply")})
	case settings.Listen != "":
		steps = append(steps, Next{"Serve the documents and register the issuer; keep this running", command("run")})
	default:
		steps = append(steps, Next{"Publish the keys and register the issuer", command("apply")})
	}
	if clusterExists && result.SigningIssuer != result.IssuerURL {
		steps = append(steps, Next{"Move the API servers to the issuer, one checked step at a time", migrate})
	}
	if settings.Bucket != "" {
		steps = append(steps, Next{"Follow key changes; keep this running", command("run")})
	}
	return steps
}

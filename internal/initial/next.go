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

// nextSteps repeats an installer that the user named, as the file's distro key would mean a node's files.
func nextSteps(r Result, c config.Config, named distro.Name) (steps []Next) {
	command := func(name string) string { return "irsad " + name + " --config " + shell.Quote(r.File) }
	migrate := command("migrate")
	if named != "" {
		migrate += " --distro " + string(named)
	}
	switch isNew := r.Server == ""; {
	case isNew && named == "":
		steps = append(steps, Next{"Get the settings for a new cluster, with your installer as NAME", migrate + " --no-cluster --distro NAME"})
	case isNew:
		steps = append(steps, Next{"Create the cluster with the settings that this prints", migrate + " --no-cluster"})
	}
	if len(c.KeyFiles) == 0 && r.Server != "" && !strings.HasPrefix(r.SigningIssuer, "https://") {
		steps = append(steps, Next{Purpose: "Add `key: FILE` to the file, with the API server's --service-account-key-file: irsad has no JWKS endpoint to read"})
	}

	steps = append(steps, Next{"See what irsad would change", command("plan")})
	switch {
	case r.RegisterOnly:
		steps = append(steps, Next{"Check the issuer and register it; irsad hosts nothing", command("apply")})
	case c.Listen != "":
		steps = append(steps, Next{"Serve the documents and register the issuer; keep this running", command("run")})
	default:
		steps = append(steps, Next{"Publish the keys and register the issuer", command("apply")})
	}
	if r.Server != "" && r.SigningIssuer != r.IssuerURL {
		steps = append(steps, Next{"Move the API servers to the issuer, one checked step at a time", migrate})
	}
	if c.Bucket != "" {
		steps = append(steps, Next{"Follow key changes; keep this running", command("run")})
	}
	return steps
}

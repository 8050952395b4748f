package main

import (
	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/daemon"
	"github.com/irsad/irsad/internal/setup"
)

const runCommandName = "run"

func (c *cli) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   runCommandName,
		Short: "Apply on every key change and on a timer, and serve if asked to",
		Long:  "Apply on every key change and on a timer, and serve if asked to. SIGHUP reads the\nconfig file again.",
		Example: `  irsad run --bucket my-oidc --region eu-west-1 --metrics-listen 127.0.0.1:9090
  irsad run --listen :443 --issuer-url https://oidc.example.com
  irsad run --fleet --bucket fleet-oidc --region eu-west-1`,
	}
	c.fleetSupport[cmd] = fleetSupport{refusesMember: true}
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		load := func(getenv func(string) string) (*setup.Setup, error) { return c.load(cmd, getenv) }
		return daemon.Run(cmd.Context(), daemon.Options{Load: load, Log: cmd.ErrOrStderr(), Version: version()})
	}
	return cmd
}

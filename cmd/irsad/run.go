package main

import (
	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/daemon"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Apply on every key change and on a timer, and serve if asked to",
		Example: `  irsad run --bucket my-oidc --region eu-west-1 --metrics-listen 127.0.0.1:9090
  irsad run --listen :443 --issuer-url https://oidc.example.com`,
	}
	return c.withSettings(cmd, append(passSections, config.Daemon, config.Consent), func(cmd *cobra.Command, s *setup.Setup) error {
		reconciler, err := s.ForDaemon()
		if err != nil {
			return err
		}
		return daemon.Run(cmd.Context(), c.config, reconciler, daemon.NewLogger(cmd.ErrOrStderr(), c.config), version())
	})
}

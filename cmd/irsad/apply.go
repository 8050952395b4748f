package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Publish the keys, register the provider and write the ConfigMap, once",
		Example: `  irsad apply --bucket my-oidc --region eu-west-1
  irsad apply --bucket my-oidc --region eu-west-1 --no-cluster --key sa.pub
  irsad apply --bucket my-oidc --region eu-west-1 --distro auto --wait 30m
  irsad apply --issuer-url https://oidc.example.com/prod`,
	}
	c.inFleet[cmd] = fleetUse{purpose: fleet.Change, takesAll: true}
	return c.withSettings(cmd, append(config.PassSections(), config.Once, config.Consent), func(cmd *cobra.Command, s *setup.Setup) error {
		result, err := s.Apply(cmd.Context(), func(step plan.Step) { printStep(safe(cmd.ErrOrStderr()), step) })
		if result.Steps == nil {
			return err
		}
		printWarnings(cmd, result.Warnings)
		return cmp.Or(printResult(cmd, c.json, result, func(w io.Writer, result reconcile.Result) { printApplied(w, result, s.Config()) }), err, failureUnless(result.Err() == nil))
	})
}

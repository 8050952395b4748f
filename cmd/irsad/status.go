package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Check every step, and exit with 1 unless the issuer is ready"}
	c.inFleet[cmd] = fleetUse{takesAll: true}
	return c.withSettings(cmd, append(config.PassSections(), config.Canary), func(cmd *cobra.Command, s *setup.Setup) error {
		reconciler, err := s.ForStatus()
		if err != nil {
			return err
		}
		result := reconciler.Plan(cmd.Context())
		printWarnings(cmd, result.Warnings)
		if err := printResult(cmd, c.json, result, printStatus); err != nil {
			return err
		}
		if !result.Ready {
			return exitFailure
		}
		return nil
	})
}

func printStatus(w io.Writer, result reconcile.Result) {
	printIssuer(w, result)
	fmt.Fprintln(w)
	for _, step := range result.Steps {
		printStep(w, step)
	}
	fmt.Fprintf(w, "\n%s\n", verdict(result))
}

func verdict(result reconcile.Result) string {
	switch {
	case result.State == reconcile.StateNeedsPerson && result.Ready:
		return "Ready, but it needs a person: see the warnings."
	case result.State == reconcile.StateNeedsPerson:
		return "Not ready, and it needs a person: no retry will mend " + strings.Join(result.NeedingPerson(), ", ") + "."
	case result.Ready && result.Warns(plan.OtherIssuer):
		return "The issuer is ready, but the API server is not known to sign with it; `irsad apply` prints the flags."
	case result.Ready:
		return "Ready."
	case result.Err() == nil:
		return "Not ready, retrying: `irsad plan` shows what the next pass of `irsad run` or `irsad apply` will change."
	}
	return "Not ready, retrying: these failures often pass, and `irsad run` tries again by itself."
}

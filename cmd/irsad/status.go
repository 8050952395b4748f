package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Check every step, and exit with 1 unless the issuer is ready"}
	return c.withSettings(cmd, config.PassSections(), func(cmd *cobra.Command, s *setup.Setup) error {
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
	switch {
	case result.Ready && result.Warns(reconcile.OtherIssuer):
		fmt.Fprintln(w, "\nThe issuer is ready, but the API server is not known to sign with it; `irsad apply` prints the flags.")
	case result.Ready:
		fmt.Fprintln(w, "\nReady.")
	case result.Err() == nil:
		fmt.Fprintln(w, "\nNot ready: `irsad plan` shows what is pending.")
	default:
		fmt.Fprintln(w, "\nNot ready.")
	}
}

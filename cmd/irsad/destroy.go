package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/publisher"
)

func (c *cli) destroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy",
		Short: "Remove the providers, then the hosting, as far as irsad created them",
		Example: `  irsad destroy --config irsad.yaml --dry-run
  irsad destroy --issuer-url https://my-oidc.s3.eu-west-1.amazonaws.com --no-cluster`,
	}
	var options publisher.TeardownOptions
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would be removed")
	cmd.Flags().BoolVar(&options.Force, "force", false, "take the keys away though a provider may remain")
	cmd.Flags().BoolVar(&options.DeleteBucket, "delete-bucket", false, "also delete a bucket that irsad created, which frees its name for anyone")

	c.inFleet[cmd] = fleetUse{purpose: fleet.Remove}
	return c.withSettings(cmd, config.PassSections(), func(cmd *cobra.Command, s *setup.Setup) error {
		reconciler, err := s.ForTeardown(cmd.Context())
		if err != nil {
			return err
		}
		planned, err := reconciler.PlanTeardown(cmd.Context(), options)
		if err != nil {
			return err
		}
		printWarnings(cmd, planned.Warnings)
		if *dryRun {
			return cmp.Or(printResult(cmd, c.json, planned, printTeardownPlan), failureUnless(planned.Done))
		}
		if len(planned.Changes()) == 0 && !*yes {
			// A second look may find what this one could not read, and nobody has agreed to that.
			for _, step := range planned.Steps {
				printStep(safe(cmd.ErrOrStderr()), step)
			}
			return cmp.Or(printResult(cmd, c.json, planned, printTeardown), failureUnless(planned.Done))
		}
		if len(planned.Changes()) > 0 {
			printTeardownPlan(safe(cmd.ErrOrStderr()), planned)
			if !*yes && !agrees(cmd, "\nDestroy this? Every workload that uses the issuer loses its role.") {
				return errors.New("nothing was destroyed; answer yes, or pass --yes")
			}
			fmt.Fprintln(cmd.ErrOrStderr())
		}
		done, err := reconciler.Destroy(cmd.Context(), planned, options, func(step plan.Step) { printStep(safe(cmd.ErrOrStderr()), step) })
		if err != nil {
			return err
		}
		return cmp.Or(printResult(cmd, c.json, done, printTeardown), failureUnless(done.Done))
	})
}

func failureUnless(succeeded bool) error {
	if succeeded {
		return nil
	}
	return exitFailure
}

func printTeardownPlan(w io.Writer, planned reconcile.Teardown) {
	printFacts(w, fact{"Issuer", planned.IssuerURL})
	if printChanges(w, planned.Changes()); len(planned.Changes()) == 0 {
		fmt.Fprintln(w, "\nNothing to remove.")
	}
	for _, step := range planned.Steps {
		if step.Status == plan.Failed {
			fmt.Fprintf(w, "\nThis will not finish: %s\n", step.Detail)
		}
	}
	printRemains(w, planned)
}

func printTeardown(w io.Writer, done reconcile.Teardown) {
	if done.Done {
		fmt.Fprintf(w, "\nDestroyed: %s made.\n", countChanges(done.Changes()))
	} else {
		fmt.Fprintf(w, "\nNot finished: %s made. Mend what failed above, then destroy again.\n", countChanges(done.Changes()))
	}
	printRemains(w, done)
}

func printRemains(w io.Writer, t reconcile.Teardown) {
	if len(t.Roles) > 0 {
		fmt.Fprintln(w, "\nThese roles still trust the issuer. They stay, and would work again with any new provider of its name:")
	}
	for _, role := range t.Roles {
		fmt.Fprintln(w, "   ", role.ARN)
	}
	if len(t.Kept) > 0 {
		fmt.Fprintln(w, "\nKept:")
	}
	for _, kept := range t.Kept {
		fmt.Fprintln(w, "   ", kept)
	}
}

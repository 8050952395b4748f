package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/publisher"
)

type destroyFlags struct {
	yes, dryRun bool
	teardown    publisher.TeardownOptions
}

func (c *cli) destroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy",
		Short: "Delete the providers and then the hosting that irsad created",
		Example: `  irsad destroy --config irsad.yaml --dry-run
  irsad destroy --issuer-url https://my-oidc.s3.eu-west-1.amazonaws.com --no-cluster`,
	}
	var flags destroyFlags
	addYesFlag(cmd, &flags.yes)
	dryRun := addDryRunFlag(cmd)
	cmd.Flags().BoolVar(&flags.teardown.Force, "force", false, "unpublish the keys even if a provider may remain")
	cmd.Flags().BoolVar(&flags.teardown.DeleteBucket, "delete-bucket", false,
		"also delete a bucket that irsad created, which frees its name for anyone")

	c.fleetSupport[cmd] = fleetSupport{purpose: fleet.ToDestroy}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		flags.dryRun = *dryRun
		return c.destroy(cmd, s, flags)
	})
}

func (c *cli) destroy(cmd *cobra.Command, s *setup.Setup, flags destroyFlags) error {
	parts, err := s.ForTeardown(cmd.Context())
	if err != nil {
		return err
	}
	planned, err := parts.PlanTeardown(cmd.Context(), flags.teardown)
	if err != nil {
		return err
	}
	printWarnings(cmd, planned.Warnings)
	switch {
	case flags.dryRun:
		return c.reportTeardown(cmd, planned, printTeardownPlan)
	case len(planned.Changes()) > 0:
		printTeardownPlan(stderrOf(cmd), planned)
		if !flags.yes && !confirm(cmd, "\nDestroy this? Every workload that uses the issuer loses its role.") {
			return errors.New("nothing was destroyed; answer yes, or pass --yes")
		}
		fmt.Fprintln(cmd.ErrOrStderr())
	case !flags.yes:
		// Stop at an empty plan. Destroy reads everything again and may find more to delete, which the user has not confirmed.
		for _, step := range planned.Steps {
			printStep(stderrOf(cmd), step)
		}
		return c.reportTeardown(cmd, planned, printTeardown)
	}
	result, err := parts.Destroy(cmd.Context(), planned, flags.teardown, progressPrinter(cmd))
	if err != nil {
		return err
	}
	return c.reportTeardown(cmd, result, printTeardown)
}

// reportTeardown prints a teardown or its plan, and fails if it is incomplete.
func (c *cli) reportTeardown(cmd *cobra.Command, teardown reconcile.Teardown, asText func(io.Writer, reconcile.Teardown)) error {
	if err := printResult(cmd, c.asJSON, teardown, asText); err != nil {
		return err
	}
	return failureUnless(teardown.Done)
}

func printTeardownPlan(w io.Writer, planned reconcile.Teardown) {
	printFields(w, field{"Issuer", planned.IssuerURL})
	for _, change := range planned.Changes() {
		printChange(w, change)
	}
	if len(planned.Changes()) == 0 {
		fmt.Fprintln(w, "\nNothing to remove.")
	}
	for _, step := range planned.Steps {
		if step.Status == plan.Failed {
			fmt.Fprintf(w, "\nThis will not finish: %s\n", step.Detail)
		}
	}
	printLeftovers(w, planned)
}

func printTeardown(w io.Writer, done reconcile.Teardown) {
	if done.Done {
		fmt.Fprintf(w, "\nDestroyed: %s made.\n", countChanges(done.Changes()))
	} else {
		fmt.Fprintf(w, "\nNot finished: %s made. Fix what failed above, then run `irsad destroy` again.\n", countChanges(done.Changes()))
	}
	printLeftovers(w, done)
}

func printLeftovers(w io.Writer, teardown reconcile.Teardown) {
	if len(teardown.Roles) > 0 {
		fmt.Fprintln(w, "\nThese roles still trust the issuer. They are not deleted, and would work again with any new provider for its URL:")
	}
	for _, role := range teardown.Roles {
		fmt.Fprintln(w, "   ", role.ARN)
	}
	if len(teardown.Kept) > 0 {
		fmt.Fprintln(w, "\nKept:")
	}
	for _, kept := range teardown.Kept {
		fmt.Fprintln(w, "   ", kept)
	}
}

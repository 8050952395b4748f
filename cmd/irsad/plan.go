package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) planCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan", Short: "Show what apply would change, and change nothing"}
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")

	c.fleetSupport[cmd] = fleetSupport{runsForAllMembers: true}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		return c.plan(cmd, s, *detailed)
	})
}

func (c *cli) plan(cmd *cobra.Command, s *setup.Setup, hasDetailedExitCode bool) error {
	parts, err := s.ForChange()
	if err != nil {
		return err
	}
	result := parts.Plan(cmd.Context())
	printWarnings(cmd, result.Warnings)
	if err := printResult(cmd, c.asJSON, result, printPlan); err != nil {
		return err
	}
	if err := result.Err(); err != nil {
		return err
	}
	if hasDetailedExitCode && len(result.Changes()) > 0 {
		return exitChanges
	}
	return nil
}

func printPlan(w io.Writer, result reconcile.Result) {
	printFields(w,
		field{"AWS caller", result.Caller},
		field{"Cluster", describeCluster(result.Cluster)},
		field{"Issuer", result.IssuerURL},
	)

	counts := map[plan.Action]int{}
	for _, change := range result.Changes() {
		counts[change.Action]++
		printChange(w, change)
	}
	printAdoptedSettings(w, result)
	switch {
	case result.Err() != nil:
		fmt.Fprintln(w, "\nThe plan is incomplete.")
	case len(counts) == 0:
		fmt.Fprintln(w, "\nNo changes. The issuer is up to date.")
	default:
		fmt.Fprintf(w, "\nPlan: %d to create, %d to update.\n", counts[plan.Create], counts[plan.Update])
	}
}

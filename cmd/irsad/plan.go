package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) planCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan", Short: "Show what apply would change, and change nothing"}
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")

	c.inFleet[cmd] = fleetUse{takesAll: true}
	return c.withSettings(cmd, append(config.PassSections(), config.Consent), func(cmd *cobra.Command, s *setup.Setup) error {
		reconciler, err := s.ForChange()
		if err != nil {
			return err
		}
		result := reconciler.Plan(cmd.Context())
		printWarnings(cmd, result.Warnings)
		if err := printResult(cmd, c.json, result, printPlan); err != nil {
			return err
		}
		if err := result.Err(); err != nil {
			return err
		}
		if *detailed && len(result.Changes()) > 0 {
			return exitChanges
		}
		return nil
	})
}

func printPlan(w io.Writer, result reconcile.Result) {
	printFacts(w, fact{"AWS caller", result.Caller}, fact{"Cluster", describeCluster(result.Cluster)}, fact{"Issuer", result.IssuerURL})

	counts := map[plan.Action]int{}
	for _, change := range result.Changes() {
		counts[change.Action]++
	}
	printChanges(w, result.Changes())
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

func printChanges(w io.Writer, changes []plan.Change) {
	signs := map[plan.Action]string{plan.Create: "+", plan.Update: "~", plan.Delete: "-"}
	for _, change := range changes {
		fmt.Fprintf(w, "\n  %s %s %s\n", signs[change.Action], change.Resource, change.Name)
		for _, detail := range change.Details {
			fmt.Fprintf(w, "      %s\n", detail)
		}
	}
}

package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/plan"
)

func addDryRunFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("dry-run", false, "show what would change, and change nothing")
}

// addPlanFlags adds --dry-run, and --plan as a second name for it.
func addPlanFlags(cmd *cobra.Command) *bool {
	dryRun := addDryRunFlag(cmd)
	cmd.Flags().BoolVar(dryRun, "plan", false, "the same as --dry-run")
	return dryRun
}

// A preview is the result of --dry-run, for a command that has no plan of its own.
type preview struct {
	Changes  []plan.Change  `json:"changes"`
	Warnings []plan.Warning `json:"warnings"`
}

func (c *cli) showPreview(cmd *cobra.Command, warnings []plan.Warning, changes ...plan.Change) error {
	printWarnings(cmd, warnings)
	result := preview{Changes: append([]plan.Change{}, changes...), Warnings: append([]plan.Warning{}, warnings...)}
	return printResult(cmd, c.asJSON, result, printPreview)
}

func printPreview(w io.Writer, result preview) {
	for _, change := range result.Changes {
		printChange(w, change)
	}
	fmt.Fprintf(w, "\nThis would make %s. To go ahead, leave out --dry-run.\n", countChanges(result.Changes))
}

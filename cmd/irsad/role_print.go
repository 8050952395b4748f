package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/plan"
)

func printRoleChanges(w io.Writer, planned *role.Plan) {
	printFacts(w, fact{"Provider", planned.ProviderARN}, fact{"Cluster", planned.Cluster})
	signs := map[plan.Action]string{plan.Create: "+", plan.Update: "~", plan.Delete: "-"}
	for _, change := range planned.Changes {
		fmt.Fprintf(w, "\n  %s %s %s\n", signs[change.Action], change.Resource, change.Name)
		for _, detail := range change.Details {
			fmt.Fprintf(w, "      %s\n", detail)
		}
	}
	fmt.Fprintln(w)
}

func printRolePlan(w io.Writer, planned *role.Plan) {
	printRoleChanges(w, planned)
	if len(planned.Changes) == 0 {
		fmt.Fprintln(w, "No changes.")
	} else {
		fmt.Fprintln(w, "Nothing was changed. To go ahead, leave out --plan.")
	}
	printRoleRestarts(w, planned)
}

func printRoleOutcome(w io.Writer, planned *role.Plan) {
	pastTense := map[plan.Action]string{plan.Create: "Created", plan.Update: "Updated", plan.Delete: "Deleted"}
	for _, change := range planned.Changes {
		if !change.Done {
			fmt.Fprintf(w, "Stopped at the %s %s. Mend what failed, then run the command again.\n", change.Resource, change.Name)
			return
		}
		fmt.Fprintf(w, "%s the %s %s\n", pastTense[change.Action], change.Resource, change.Name)
	}
	if len(planned.Changes) == 0 {
		fmt.Fprintln(w, "No changes.")
	}
	printRoleRestarts(w, planned)
}

func printRoleRestarts(w io.Writer, planned *role.Plan) {
	if len(planned.Restarts) > 0 {
		fmt.Fprintf(w, "\nA pod gets its role only as it is created, so these need a restart:\n\n  %s\n", strings.Join(planned.Restarts, "\n  "))
	}
}

func printRoleListing(w io.Writer, listing role.Listing) {
	if len(listing.Roles) == 0 {
		fmt.Fprintf(w, "Found no role for %s. `irsad role create` makes one.\n", listing.IssuerURL)
		return
	}
	yesOrNo := map[bool]string{true: "yes", false: "no"}
	rows := [][]string{{"NAME", "SERVICE ACCOUNTS", "OWNED", "SHARED", "ARN"}}
	for _, entry := range listing.Roles {
		rows = append(rows, []string{entry.Name, strings.Join(entry.ServiceAccounts, ","), yesOrNo[entry.Owned], yesOrNo[entry.Shared], entry.ARN})
	}
	printRoleTable(w, rows)
}

// printRoleTable keeps each cell in its place, whatever a policy holds.
func printRoleTable(w io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	escape := strings.NewReplacer("\n", `\n`, "\t", `\t`, "\v", `\v`, "\f", `\f`)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = escape.Replace(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // w is a buffer
}

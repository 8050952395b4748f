package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/plan"
)

func printRoleChanges(w io.Writer, planned *role.Plan) {
	printFields(w, field{"Provider", planned.ProviderARN}, field{"Cluster", planned.Cluster}, field{"Set", planned.Set})
	for _, change := range planned.Changes {
		printChange(w, change.Change)
		for _, policy := range change.Policies {
			fmt.Fprintf(w, "      in %s:\n", policy.Name)
			for _, statement := range policy.Removed {
				fmt.Fprintln(w, "        -", statement)
			}
			for _, statement := range policy.Added {
				fmt.Fprintln(w, "        +", statement)
			}
		}
	}
	if planned.CreatesServiceAccounts() {
		fmt.Fprintln(w, "\nHelm refuses to install over a ServiceAccount that it did not create. If a chart has one of these,\n"+
			"tell the chart not to create it, or pass --take-ownership to helm. Or set role-only, and give the chart the annotation.")
	}
	fmt.Fprintln(w)
}

func printRolePlan(w io.Writer, planned *role.Plan) {
	printRoleChanges(w, planned)
	if len(planned.Changes) == 0 {
		fmt.Fprintln(w, "No changes.")
	} else {
		fmt.Fprintln(w, "Nothing was changed. To go ahead, leave out --dry-run or --plan.")
	}
	printRoleRestarts(w, planned)
}

func printRoleOutcome(w io.Writer, planned *role.Plan) {
	pastTense := map[plan.Action]string{plan.Create: "Created", plan.Update: "Updated", plan.Delete: "Deleted"}
	for _, change := range planned.Changes {
		if !change.Done {
			fmt.Fprintf(w, "Stopped at the %s %s. Fix what failed, then run the command again.\n", change.Resource, change.Name)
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
	printList(w, "A pod gets its role only when it is created, so these need a restart:\n", planned.Restarts)
}

func printRoleListing(w io.Writer, listing role.Listing) {
	if len(listing.Roles) == 0 {
		fmt.Fprintf(w, "Found no role for %s. `irsad role create` creates one.\n", listing.IssuerURL)
		return
	}
	yesOrNo := map[bool]string{true: "yes", false: "no"}
	rows := [][]string{{"NAME", "SERVICE ACCOUNTS", "OWNED", "SHARED", "ARN"}}
	for _, entry := range listing.Roles {
		accounts := strings.Join(entry.ServiceAccounts, ",")
		rows = append(rows, []string{entry.Name, accounts, yesOrNo[entry.Owned], yesOrNo[entry.Shared], entry.ARN})
	}
	printTable(w, rows)
}

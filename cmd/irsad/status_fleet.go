package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/setup"
)

// A memberStatus is one row of `irsad status --fleet`. With err, the member's status was not read.
type memberStatus struct {
	name kube.ObjectName
	status
	err error
}

// fleetStatus prints a table of the labelled Clusters, and of the issuers that have none.
func (c *cli) fleetStatus(cmd *cobra.Command, s *setup.Setup) error {
	members, err := fleet.Connect(cmd.Context(), s)
	if err != nil {
		return err
	}
	var rows []memberStatus
	isListed := map[kube.ObjectName]bool{}
	visit := func(ctx context.Context, name kube.ObjectName, member *setup.Setup, err error) (report func()) {
		row := memberStatus{name: name, err: err}
		if err == nil {
			row.status, row.err = readStatus(ctx, member)
		}
		return func() {
			for _, warning := range row.Warnings {
				fmt.Fprintf(stderrOf(cmd), "%s: Warning: %s\n", name, warning.Text)
			}
			rows = append(rows, row)
			isListed[name] = true
		}
	}
	if err := members.ForEachMember(cmd.Context(), fleet.ToInspect, visit); err != nil {
		return err
	}
	rosterErr := members.ForEachLeftBehind(cmd.Context(),
		func(name kube.ObjectName) bool { return isListed[name] },
		func(name kube.ObjectName, reason error) { rows = append(rows, memberStatus{name: name, err: reason}) })

	result := fleetResult{Members: []memberResult{}}
	for _, row := range rows {
		result.Members = append(result.Members, row.result())
	}
	printErr := printResult(cmd, c.asJSON, result, func(w io.Writer, result fleetResult) {
		printMemberStatuses(w, rows)
		printFleet(w, result)
	})
	return cmp.Or(printErr, rosterErr, result.exitError())
}

func (m memberStatus) result() memberResult {
	if m.err != nil {
		return newMemberResult(m.name, m.err)
	}
	result := newMemberResult(m.name, failureUnless(m.Ready))
	result.Result, _ = json.Marshal(m.status) // A status has nothing that cannot be encoded.
	return result
}

func (m memberStatus) summary() fleet.Summary {
	state := capi.NeedsPerson
	switch {
	case m.err == nil:
		return *m.Member
	case errors.Is(m.err, fleet.ErrClusterGone):
		state = fleet.Gone
	case errors.Is(m.err, fleet.ErrExcluded):
		state = capi.Excluded
	case errors.Is(m.err, fleet.ErrNotManaged):
		state = capi.Unmanaged
	case plan.IsTransient(m.err):
		state = capi.Retrying
	}
	const notAsked = "-"
	return fleet.Summary{State: state, Published: notAsked, Provider: notAsked, Signs: notAsked, Webhook: notAsked, Canary: notAsked}
}

func memberColumns() []string {
	return []string{"CLUSTER", "STATE", "PUBLISHED", "PROVIDER", "SIGNS", "WEBHOOK", "CANARY"}
}

func memberRow(name string, s fleet.Summary) []string {
	return []string{name, string(s.State), string(s.Published), string(s.Provider), string(s.Signs), string(s.Webhook), string(s.Canary)}
}

// printMemberStatuses prints the table, and below it the reason for each member that is not simply ready.
func printMemberStatuses(w io.Writer, members []memberStatus) {
	if len(members) == 0 {
		return
	}
	rows := [][]string{memberColumns()}
	for _, member := range members {
		rows = append(rows, memberRow(member.name.String(), member.summary()))
	}
	printTable(w, rows)
	for _, member := range members {
		switch {
		case member.err != nil:
			fmt.Fprintf(w, "\n== %s\n%s\n", member.name, plan.Message(member.err))
		case member.Member.State != capi.Ready || !member.Ready || member.Member.Signs != fleet.Yes:
			fmt.Fprintf(w, "\n== %s\n", member.name)
			for _, step := range member.Steps {
				if step.Status == plan.Failed || step.Status == plan.Pending {
					printStep(w, step)
				}
			}
			fmt.Fprintln(w, member.verdict())
		}
	}
	fmt.Fprintln(w)
}

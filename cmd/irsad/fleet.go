package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/setup"
)

// A fleetSupport says how a command treats --fleet.
type fleetSupport struct {
	// purpose decides which members the command may work on.
	purpose fleet.Purpose
	// runsForAllMembers is whether the command runs for every member unless --member names one.
	runsForAllMembers bool
	// refusesMember is set for a command that works only on the whole fleet.
	refusesMember bool
}

// loadMember returns the settings of the cluster that --member names.
func (c *cli) loadMember(cmd *cobra.Command, s *setup.Setup) (*setup.Setup, error) {
	support := c.fleetSupport[cmd]
	if support.refusesMember {
		return nil, fmt.Errorf("%s is for the whole fleet; remove --member", cmd.Name())
	}
	return fleet.MemberSettings(cmd.Context(), s, support.purpose)
}

type fleetResult struct {
	Members []memberResult `json:"members"`
}

type memberResult struct {
	Cluster string `json:"cluster"`
	// ExitCode and Result are what the command would return with --member.
	ExitCode exitCode        `json:"exit_code"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    string          `json:"error,omitempty"`
	Skipped  string          `json:"skipped,omitempty"`
}

// runForEachMember buffers each member's output, because members run concurrently.
func (c *cli) runForEachMember(cmd *cobra.Command, s *setup.Setup, run action) error {
	members, err := fleet.Connect(cmd.Context(), s)
	if err != nil {
		return err
	}
	result := fleetResult{Members: []memberResult{}}
	visit := func(ctx context.Context, name kube.ObjectName, member *setup.Setup, err error) (report func()) {
		var stdout, stderr bytes.Buffer
		if err == nil {
			buffered := &cobra.Command{}
			buffered.SetContext(ctx)
			buffered.SetOut(&stdout)
			buffered.SetErr(&stderr)
			err = run(buffered, member)
		}
		return func() { result.Members = append(result.Members, c.reportMember(cmd, name, err, &stdout, &stderr)) }
	}
	if err := members.ForEachMember(cmd.Context(), c.fleetSupport[cmd].purpose, visit); err != nil {
		return err
	}
	if err := printResult(cmd, c.asJSON, result, printFleet); err != nil {
		return err
	}
	return result.exitError()
}

// newMemberResult returns the entry of a member whose command ended with err.
func newMemberResult(name kube.ObjectName, err error) memberResult {
	member := memberResult{Cluster: name.String()}
	code, isExitCode := errors.AsType[exitCode](err)
	switch {
	case err == nil:
	case isExitCode:
		member.ExitCode = code
	case errors.Is(err, fleet.ErrExcluded) || errors.Is(err, fleet.ErrNotManaged):
		member.Skipped = err.Error()
	default:
		member.ExitCode = exitFailure
		member.Error = plan.Message(err)
	}
	return member
}

// reportMember prints one member's buffered output, and returns its entry in the fleet's result.
func (c *cli) reportMember(cmd *cobra.Command, name kube.ObjectName, err error, stdout, stderr *bytes.Buffer) memberResult {
	member := newMemberResult(name, err)
	out := stdoutOf(cmd)
	if !c.asJSON {
		fmt.Fprintf(out, "== %s\n", name)
	}
	for line := range strings.Lines(stderr.String()) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s", name, line)
	}
	if c.asJSON {
		member.Result = stdout.Bytes()
		return member
	}
	if problem := member.Error + member.Skipped; problem != "" {
		fmt.Fprintln(stdout, problem)
	}
	fmt.Fprintln(out, stdout)
	return member
}

func printFleet(w io.Writer, result fleetResult) {
	var failed []string
	for _, member := range result.Members {
		if member.ExitCode == exitFailure {
			failed = append(failed, member.Cluster)
		}
	}
	switch {
	case len(result.Members) == 0:
		fmt.Fprintln(w, "No Cluster has the label irsad.dev/issuer=enabled.")
	case len(failed) == 0:
		fmt.Fprintf(w, "Clusters: %d. None failed.\n", len(result.Members))
	default:
		fmt.Fprintf(w, "Clusters: %d. Failed: %s.\n", len(result.Members), strings.Join(failed, ", "))
	}
}

// exitError returns the worst of the members' exit codes, where a failure is worse than pending changes.
func (r fleetResult) exitError() (err error) {
	for _, member := range r.Members {
		switch member.ExitCode {
		case exitFailure:
			return exitFailure
		case exitChanges:
			err = exitChanges
		}
	}
	return err
}

package main

import (
	"bytes"
	"cmp"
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

// A fleetUse is what a command does with --fleet.
type fleetUse struct {
	purpose fleet.Purpose
	// takesAll is whether it works on every member unless --member names one.
	takesAll, takesNoMember bool
}

func (c *cli) loadMember(cmd *cobra.Command, s *setup.Setup) (*setup.Setup, error) {
	use := c.inFleet[cmd]
	if use.takesNoMember {
		return nil, fmt.Errorf("%s is for the whole fleet; remove --member", cmd.Name())
	}
	return fleet.Named(cmd.Context(), s, use.purpose)
}

type fleetResult struct {
	Members []memberResult `json:"members"`
}

type memberResult struct {
	Cluster string `json:"cluster"`
	// ExitCode and Result are what the command gives with --member.
	ExitCode exitCode        `json:"exit_code"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    string          `json:"error,omitempty"`
	Skipped  string          `json:"skipped,omitempty"`
}

func (c *cli) runForEachMember(cmd *cobra.Command, s *setup.Setup, run func(*cobra.Command, *setup.Setup) error) error {
	f, err := fleet.Connect(cmd.Context(), s)
	if err != nil {
		return err
	}
	all := fleetResult{Members: []memberResult{}}
	err = f.Each(cmd.Context(), c.inFleet[cmd].purpose, func(ctx context.Context, name kube.ObjectName, s *setup.Setup, err error) func() {
		var stdout, stderr bytes.Buffer
		if err == nil {
			one := &cobra.Command{}
			one.SetContext(ctx)
			one.SetOut(&stdout)
			one.SetErr(&stderr)
			err = run(one, s)
		}
		return func() { all.Members = append(all.Members, c.reportMember(cmd, name, err, &stdout, &stderr)) }
	})
	if err != nil {
		return err
	}
	return cmp.Or(printResult(cmd, c.json, all, printFleet), all.exit())
}

func (c *cli) reportMember(cmd *cobra.Command, name kube.ObjectName, err error, stdout, stderr *bytes.Buffer) memberResult {
	member := memberResult{Cluster: name.String()}
	switch {
	case err == nil || errors.As(err, &member.ExitCode):
	case errors.Is(err, fleet.ErrExcluded) || errors.Is(err, fleet.ErrLeftAlone):
		member.Skipped = err.Error()
	default:
		member.ExitCode, member.Error = exitFailure, plan.Message(err)
	}
	out := safe(cmd.OutOrStdout())
	if !c.json {
		fmt.Fprintf(out, "== %s\n", name)
	}
	for line := range strings.Lines(stderr.String()) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s", name, line)
	}
	if c.json {
		member.Result = stdout.Bytes()
		return member
	}
	if problem := member.Error + member.Skipped; problem != "" {
		fmt.Fprintln(stdout, problem)
	}
	fmt.Fprintln(out, stdout)
	return member
}

func printFleet(w io.Writer, all fleetResult) {
	var failed []string
	for _, member := range all.Members {
		if member.ExitCode == exitFailure {
			failed = append(failed, member.Cluster)
		}
	}
	switch {
	case len(all.Members) == 0:
		fmt.Fprintln(w, "No Cluster has the label irsad.dev/issuer=enabled.")
	case len(failed) == 0:
		fmt.Fprintf(w, "Clusters: %d. None failed.\n", len(all.Members))
	default:
		fmt.Fprintf(w, "Clusters: %d. Failed: %s.\n", len(all.Members), strings.Join(failed, ", "))
	}
}

// exit puts a failure before changes.
func (r fleetResult) exit() (err error) {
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

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/state"
)

// A status is the result of `irsad status` for one issuer.
type status struct {
	reconcile.Result
	// Member is nil outside a fleet.
	Member *fleet.Summary `json:"member,omitempty"`
	// cluster names the member, and hasFinalizer is whether a daemon will see its deletion.
	cluster      kube.ObjectName
	hasFinalizer bool
}

func (c *cli) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Check every step, and exit with 1 unless the issuer is ready"}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		if s.Config().Fleet.Enabled && s.Member() == nil {
			return c.fleetStatus(cmd, s)
		}
		result, err := readStatus(cmd.Context(), s)
		if err != nil {
			return err
		}
		printWarnings(cmd, result.Warnings)
		if err := printResult(cmd, c.asJSON, result, printStatus); err != nil {
			return err
		}
		return failureUnless(result.Ready)
	})
}

func readStatus(ctx context.Context, s *setup.Setup) (status, error) {
	parts, err := s.ForStatus()
	if err != nil {
		return status{}, err
	}
	result := status{Result: parts.Plan(ctx)}
	// A daemon stays ready, because tokens from before the change still need its documents.
	result.Ready = result.Ready && !result.Warns(plan.IssuerDropped)
	if s.Member() != nil {
		result.cluster = s.Member().Name
		result.hasFinalizer = s.Member().Cluster != nil && s.Member().Cluster.HasFinalizer
		result.Member = new(fleet.Summarize(ctx, s, result.Result))
		result.Ready = result.Ready && result.Member.State != fleet.Gone
	}
	return result, nil
}

func printStatus(w io.Writer, result status) {
	printIssuer(w, result.Result)
	fmt.Fprintln(w)
	for _, step := range result.Steps {
		printStep(w, step)
	}
	if result.Member != nil {
		fmt.Fprintln(w)
		printTable(w, [][]string{memberColumns(), memberRow(result.cluster.String(), *result.Member)})
	}
	fmt.Fprintf(w, "\n%s\n", result.verdict())
}

// verdict puts first whatever keeps the daemon from working on a member, as nothing is retried then.
func (s status) verdict() string {
	if s.Member == nil {
		return verdict(s.Result)
	}
	switch s.Member.State {
	case capi.Paused:
		return "Paused: irsad changes nothing, and follows no key, until the Cluster is resumed."
	case capi.Unmanaged:
		return "Unmanaged: irsad changes nothing, and follows no key, as the Cluster lacks the label " +
			capi.Label + "=" + capi.LabelEnabled + "."
	case capi.Destroying:
		if !s.hasFinalizer {
			return "The Cluster is being deleted, and lacks irsad's finalizer. " +
				"Once it is gone, run `irsad destroy --member " + s.cluster.String() + "`."
		}
		return "The Cluster is being deleted. Once its machines are gone, `irsad run` destroys the issuer."
	case capi.Published:
		return "Published: irsad's part is done, but the cluster does not answer. It has yet to boot, or is down."
	case fleet.Gone:
		if errors.Is(s.Err(), state.ErrFullyDestroyed) {
			return "The Cluster is gone, and its issuer was destroyed."
		}
		return "Not ready: " + fleet.ExplainGone(s.cluster).Error() + "."
	}
	return verdict(s.Result)
}

// verdict returns the last line of `irsad status`, which says whether the issuer is ready and whether the user has to act.
func verdict(result reconcile.Result) string {
	switch {
	case result.State == reconcile.StateNeedsPerson && result.Ready:
		return "Ready, but a warning above requires action. Retrying will not fix it."
	case result.State == reconcile.StateNeedsPerson:
		return permanentFailureVerdict(result.Steps)
	case result.Ready && result.Warns(plan.OtherIssuer):
		return "The issuer is ready, but the API server is not known to sign with it. Run `irsad migrate` for the next step."
	case result.Ready:
		return "Ready."
	case result.Err() == nil:
		return "Not ready, retrying: changes are pending. `irsad plan` lists them, and `irsad run` or `irsad apply` makes them."
	}
	return "Not ready, retrying: the failures above are usually temporary, and `irsad run` retries by itself."
}

func permanentFailureVerdict(steps []plan.Step) string {
	var failed []string
	for _, step := range steps {
		if step.NeedsPerson {
			failed = append(failed, string(step.Name))
		}
	}
	switch len(failed) {
	case 0:
		return "Not ready, and a warning above requires action. Retrying will not fix it."
	case 1:
		return "Not ready: the " + failed[0] + " step failed. Retrying will not fix this; see the failed step above."
	}
	return "Not ready: the steps " + strings.Join(failed, ", ") + " failed. Retrying will not fix this; see the failed steps above."
}

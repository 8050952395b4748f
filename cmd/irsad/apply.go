package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/initial"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/shell"
)

func (c *cli) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Publish the keys, register the provider and write the ConfigMap, once",
		Example: `  irsad apply --bucket my-oidc --region eu-west-1
  irsad apply --bucket my-oidc --region eu-west-1 --no-cluster --key sa.pub
  irsad apply --bucket my-oidc --region eu-west-1 --distro auto --wait 30m
  irsad apply --issuer-url https://oidc.example.com/prod`,
	}
	c.fleetSupport[cmd] = fleetSupport{purpose: fleet.ToChange, runsForAllMembers: true}
	dryRun := addDryRunFlag(cmd)
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		if *dryRun {
			return c.plan(cmd, s, false)
		}
		return c.apply(cmd, s)
	})
}

func (c *cli) apply(cmd *cobra.Command, s *setup.Setup) error {
	result, err := s.Apply(cmd.Context(), progressPrinter(cmd))
	if result.Steps == nil {
		return err
	}
	printWarnings(cmd, result.Warnings)
	asText := func(w io.Writer, result reconcile.Result) { printApplied(w, result, s.Config()) }
	printErr := printResult(cmd, c.asJSON, result, asText)
	return cmp.Or(printErr, err, failureUnless(result.Err() == nil))
}

// printApplied prints the outcome of a pass, and names the commands to run next.
func printApplied(w io.Writer, result reconcile.Result, settings config.Config) {
	if result.Err() != nil {
		fmt.Fprintf(w, "\nNot finished: %s made. Fix what failed above, then run `irsad apply` again.\n", countChanges(result.Changes()))
		return
	}
	fmt.Fprintf(w, "\nDone: %s made.\n\n", countChanges(result.Changes()))
	printIssuer(w, result)
	printAdoptedSettings(w, result)
	printMigrateHint(w, result)
	if settings.NoIAM && len(settings.AccountRoles) == 0 {
		fmt.Fprintln(w, "\n--no-iam is set, so register an IAM OIDC provider for this issuer yourself, if there is none.")
	}
	path := initial.PathFor(settings)
	if result.Warns(plan.OtherIssuer) {
		printNext(w, nextUnlessDone, path.FromMigration())
	} else {
		printNext(w, nextUnlessDone, path.AfterMigration())
	}
}

// printMigrateHint says that the API server must sign with the issuer, unless it is known to. It offers the API server's
// flag only for a new cluster, because replacing the issuer of a running one invalidates every token that its pods and nodes hold.
func printMigrateHint(w io.Writer, result reconcile.Result) {
	switch {
	case result.Cluster == nil:
		fmt.Fprintln(w, "\nAWS accepts the cluster's tokens once its API server signs with this issuer.")
		fmt.Fprintf(w, "For a new cluster, start the API server with --service-account-issuer=%s\n", shell.Quote(result.IssuerURL))
		fmt.Fprintln(w, "On a running cluster that would invalidate every token, so run `irsad migrate` with its kubeconfig.")
	case !result.Warns(plan.OtherIssuer):
	case result.Cluster.SigningIssuer == "":
		fmt.Fprintln(w, "\nAWS accepts the cluster's tokens only if its API server signs with this issuer.")
	default:
		fmt.Fprintln(w, "\nThe keys are published, but the API server does not sign with this issuer yet, so AWS rejects its tokens.")
	}
}

func printAdoptedSettings(w io.Writer, result reconcile.Result) {
	if len(result.Settings) == 0 {
		return
	}
	fmt.Fprint(w, "\nAfter the adoption, stop whatever else writes these documents, and pass these to every irsad command:\n\n ")
	for _, flag := range result.Settings {
		fmt.Fprint(w, " ", shell.Quote(flag))
	}
	fmt.Fprintln(w)
}

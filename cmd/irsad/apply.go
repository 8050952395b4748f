package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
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
  irsad apply --issuer-url https://oidc.example.com/prod`,
	}
	return c.withSettings(cmd, append(passSections, config.Consent), func(cmd *cobra.Command, s *setup.Setup) error {
		reconciler, err := s.ForChange()
		if err != nil {
			return err
		}
		result := reconciler.Apply(cmd.Context(), func(step reconcile.Step) { printStep(safe(cmd.ErrOrStderr()), step) })
		printWarnings(cmd, result.Warnings)
		if err := printResult(cmd, c.json, result, c.printApplied); err != nil {
			return err
		}
		if result.Err() != nil {
			return exitFailure
		}
		return nil
	})
}

func (c *cli) printApplied(w io.Writer, result reconcile.Result) {
	if result.Err() != nil {
		fmt.Fprintf(w, "\nNot finished: %s made. Mend what failed above, then apply again.\n", countChanges(result))
		return
	}
	fmt.Fprintf(w, "\nDone: %s made.\n\n", countChanges(result))
	printIssuer(w, result)

	if result.Cluster == nil || result.Warns(reconcile.OtherIssuer) {
		printIssuerFlags(w, result)
	}
	if c.config.NoIAM {
		fmt.Fprintln(w, "\nNext, have an IAM OIDC provider registered for this issuer, if there is none.")
	}
	fmt.Fprintln(w, "\nNext, give a ServiceAccount a role:")
	if result.ConfigMap == "" {
		fmt.Fprintf(w, "\n  irsad render trust-policy --service-account default/my-app %s > trust.json\n", c.renderFlags(result))
	} else {
		fmt.Fprintf(w, `
  export SERVICE_ACCOUNT_NAMESPACE=default SERVICE_ACCOUNT_NAME=my-app
  kubectl %sget configmap -n %s %s \
    -o jsonpath='{.data.trust-policy-strict\.json}' | envsubst > trust.json
`, c.kubectlFlags(), c.config.ConfigMap.Namespace, c.config.ConfigMap.Name)
	}
	fmt.Fprintln(w, "  aws iam create-role --role-name my-app --assume-role-policy-document file://trust.json")
	fmt.Fprintln(w, "\nTo follow key changes, keep `irsad run` going with the same settings.")
}

func countChanges(result reconcile.Result) string {
	switch n := len(result.Changes()); n {
	case 0:
		return "no changes"
	case 1:
		return "1 change"
	default:
		return fmt.Sprintf("%d changes", n)
	}
}

// printIssuerFlags never shows the new issuer alone for a running cluster: that
// would void every token that its pods and nodes hold.
func printIssuerFlags(w io.Writer, result reconcile.Result) {
	const flag = "--service-account-issuer="
	ours, old := flag+shell.Quote(result.IssuerURL), flag+"CURRENT_VALUE"
	switch {
	case result.Cluster == nil:
		fmt.Fprintf(w, "\nAWS accepts the cluster's tokens once its API server signs with this issuer.\nStart a new cluster's with %s.\nFor a running cluster:\n", ours)
	case result.Cluster.SigningIssuer == "":
		fmt.Fprintln(w, "\nAWS accepts the cluster's tokens only if its API server signs with this issuer.\nIf it does not yet:")
	default:
		old = flag + shell.Quote(result.Cluster.SigningIssuer)
		fmt.Fprintln(w, "\nThe keys are published, but the API server does not sign with this issuer yet,\nso AWS refuses its tokens. To change that with no outage:")
	}
	fmt.Fprintf(w, `
  1. Have every API server accept both issuers (skip this if there is only one server):
       %[1]s
       %[2]s
  2. Then, on each, put the new one first. The first signs, and all are accepted:
       %[2]s
       %[1]s

Keep any other issuer, the key files and --api-audiences as they are.
`, old, ours)
}

func (c *cli) kubectlFlags() string {
	var flags string
	if c.config.Kubeconfig != "" {
		flags += "--kubeconfig=" + shell.Quote(c.config.Kubeconfig) + " "
	}
	if c.config.Context != "" {
		flags += "--context=" + shell.Quote(c.config.Context) + " "
	}
	return flags
}

func (c *cli) renderFlags(result reconcile.Result) string {
	flags := "--issuer-url " + shell.Quote(result.IssuerURL)
	if c.config.NoIAM {
		flags += " --no-iam"
	}
	if c.config.AWSProfile != "" {
		flags += " --aws-profile=" + shell.Quote(c.config.AWSProfile)
	}
	return flags + config.AudienceFlags(result.Audiences)
}

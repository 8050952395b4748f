package main

import (
	"fmt"
	"io"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/shell"
)

// printApplied ends with what to do next.
func printApplied(w io.Writer, result reconcile.Result, c config.Config) {
	if result.Err() != nil {
		fmt.Fprintf(w, "\nNot finished: %s made. Mend what failed above, then apply again.\n", countChanges(result.Changes()))
		return
	}
	fmt.Fprintf(w, "\nDone: %s made.\n\n", countChanges(result.Changes()))
	printIssuer(w, result)
	printAdoptedSettings(w, result)

	if result.Cluster == nil || result.Warns(plan.OtherIssuer) {
		printIssuerFlags(w, result)
	}
	if c.NoIAM && len(c.AccountRoles) == 0 {
		fmt.Fprintln(w, "\nNext, have an IAM OIDC provider registered for this issuer, if there is none.")
	}
	fmt.Fprintln(w, "\nNext, give a ServiceAccount a role, with `irsad role create` or by hand:")
	if result.ConfigMap == "" || c.NoIAM && len(c.AccountRoles) > 0 {
		fmt.Fprintf(w, "\n  irsad render trust-policy --service-account default/my-app %s > trust.json\n", renderFlags(result, c))
	} else {
		fmt.Fprintf(w, `
  export SERVICE_ACCOUNT_NAMESPACE=default SERVICE_ACCOUNT_NAME=my-app
  kubectl %sget configmap -n %s %s \
    -o jsonpath='{.data.trust-policy-strict\.json}' | envsubst > trust.json
`, c.KubectlFlags(), c.ConfigMap.Namespace, c.ConfigMap.Name)
	}
	fmt.Fprintln(w, "  aws iam create-role --role-name my-app --assume-role-policy-document file://trust.json")
	fmt.Fprintln(w, "\nTo follow key changes, keep `irsad run` going with the same settings.")
}

func printAdoptedSettings(w io.Writer, result reconcile.Result) {
	if len(result.Settings) == 0 {
		return
	}
	fmt.Fprint(w, "\nAfter the adoption, stop whatever else writes these documents, and give every irsad command:\n\n ")
	for _, flag := range result.Settings {
		fmt.Fprint(w, " ", shell.Quote(flag))
	}
	fmt.Fprintln(w)
}

func countChanges(changes []plan.Change) string {
	switch n := len(changes); n {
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
	fmt.Fprintln(w, "`irsad migrate` writes each step for your installer, and checks it on every server.")
}

func renderFlags(result reconcile.Result, c config.Config) string {
	flags := "--issuer-url " + shell.Quote(result.IssuerURL)
	if c.NoIAM {
		flags += " --no-iam"
	}
	if c.AWSProfile != "" {
		flags += " --aws-profile=" + shell.Quote(c.AWSProfile)
	}
	return flags + config.AudienceFlags(result.Audiences)
}

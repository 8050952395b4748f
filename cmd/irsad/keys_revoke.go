package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/revocation"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/shell"
)

func (c *cli) keysRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke KID",
		Short:   "Unpublish a key at once and permanently, even if a source still lists it",
		Example: "  irsad keys list --config irsad.yaml\n  irsad keys revoke --config irsad.yaml KID",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("keys revoke takes one key ID, as `irsad keys list` shows it")
			}
			return nil
		},
	}
	var yes bool
	addYesFlag(cmd, &yes)
	dryRun := addDryRunFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := c.load(cmd, os.Getenv)
		if err != nil {
			return err
		}
		return c.revokeKey(cmd, s, strings.TrimSpace(args[0]), yes, *dryRun)
	}
	return cmd
}

func (c *cli) revokeKey(cmd *cobra.Command, s *setup.Setup, keyID string, yes, dryRun bool) error {
	parts, err := s.ForRevocation()
	if err != nil {
		return err
	}
	planned, err := revocation.Plan(cmd.Context(), parts.Reconciler, keyID)
	if err != nil {
		return err
	}
	if dryRun {
		return c.showPreview(cmd, planned.Warnings, planned.Changes()...)
	}
	printWarnings(cmd, planned.Warnings)
	if !yes && !confirm(cmd, fmt.Sprintf("Revoke the key %s at %s? That cannot be undone.", planned.ID, planned.IssuerURL)) {
		return errors.New("nothing was revoked; answer yes, or pass --yes")
	}
	done, err := revocation.Revoke(cmd.Context(), parts.Reconciler, planned)
	if done.RevokedAt.IsZero() {
		return err
	}
	printWarnings(cmd, done.Warnings[len(planned.Warnings):])
	return cmp.Or(printResult(cmd, c.asJSON, done, printRevocation), err)
}

// dashedKeyID matches a key ID that starts with a hyphen, as one in 64 of kube-apiserver's do.
var dashedKeyID = regexp.MustCompile(`^-[A-Za-z0-9_-]{42}$`)

// escapeDashedKeyID moves the key ID of `keys revoke` behind "--" if the flag parser would take it for a flag.
func escapeDashedKeyID(args []string) []string {
	i := slices.IndexFunc(args, dashedKeyID.MatchString)
	if i < 0 || !slices.Contains(args[:i], "revoke") || slices.Contains(args, "--") {
		return args
	}
	return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
}

func printRevocation(w io.Writer, revoked revocation.Revocation) {
	if revoked.Confirmed {
		fmt.Fprintf(w, "The key %s is revoked, and %s no longer shows it.\n", revoked.ID, revoked.IssuerURL)
	} else {
		fmt.Fprintf(w, "The key %s is revoked.\n", revoked.ID)
	}
	fmt.Fprint(w, `
If someone else may hold the private key, there is more to do:

1. STS caches the JWKS for a time that AWS does not document, and accepts the key until
   then. To stop every exchange meanwhile, delete each provider. Stop every irsad first,
   or it creates the provider again. This stops your own workloads too.
`)
	for _, arn := range revoked.ProviderARNs {
		fmt.Fprintf(w, "\n     aws iam delete-open-id-connect-provider --open-id-connect-provider-arn %s\n", shell.Quote(arn))
	}
	fmt.Fprintf(w, `
2. Sessions already issued last up to 12 hours. Revoke them on each role now, and again with
   a later time once STS rejects the key. Pods with valid tokens get new sessions.

     aws iam put-role-policy --role-name ROLE --policy-name AWSRevokeOlderSessions \
       --policy-document %s

3. Look in CloudTrail for AssumeRoleWithWebIdentity on the roles that trust the issuer, in
   every account that has a provider for it.
`, shell.Quote(policy.DenySessionsBefore(revoked.RevokedAt)))
	printTrustingRoles(w, revoked)
	fmt.Fprint(w, `
4. Whoever holds the key can also sign in to the cluster as any ServiceAccount. Give the API
   servers a new key, remove this one from them, and replace pods that hold its tokens.
`)
	if len(revoked.Sources) > 0 {
		fmt.Fprintf(w, "   It is still shown by: %s\n", strings.Join(revoked.Sources, ", "))
	}
}

func printTrustingRoles(w io.Writer, revoked revocation.Revocation) {
	switch {
	case !revoked.AreRolesKnown():
		provider := "oidc-provider/" + strings.TrimPrefix(revoked.IssuerURL, "https://")
		query := "Roles[?contains(to_string(AssumeRolePolicyDocument), '" + provider + "')].Arn"
		fmt.Fprintf(w, "\n     aws iam list-roles --query %s\n", shell.Quote(query))
	case len(revoked.Roles) == 0:
		fmt.Fprintln(w, "   No role trusts the issuer in the accounts that irsad knows of.")
	default:
		fmt.Fprintln(w)
	}
	for _, role := range revoked.Roles {
		fmt.Fprintln(w, "    ", role.ARN)
	}
}

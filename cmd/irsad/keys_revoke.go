package main

import (
	"bufio"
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
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/revocation"
	"github.com/irsad/irsad/internal/shell"
)

func (c *cli) keysRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke KID",
		Short:   "Unpublish a key at once and for good, though a source still lists it",
		Example: "  irsad keys list --config irsad.yaml\n  irsad keys revoke --config irsad.yaml KID",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("keys revoke takes one key ID, as `irsad keys list` shows it")
			}
			return nil
		},
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	c.sections[cmd] = append(ledgerSections(), config.Consent)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := c.load(cmd, os.Getenv)
		if err != nil {
			return err
		}
		reconciler, err := s.ForRevocation()
		if err != nil {
			return err
		}
		planned, err := revocation.Plan(cmd.Context(), reconciler.Reconciler, strings.TrimSpace(args[0]))
		if err != nil {
			return err
		}
		printWarnings(cmd, planned.Warnings)
		if !*yes && !agrees(cmd, fmt.Sprintf("Revoke the key %s at %s? That cannot be undone.", planned.ID, planned.IssuerURL)) {
			return errors.New("nothing was revoked; answer yes, or pass --yes")
		}
		done, err := revocation.Revoke(cmd.Context(), reconciler.Reconciler, planned)
		if done.RevokedAt.IsZero() {
			return err
		}
		printWarnings(cmd, done.Warnings[len(planned.Warnings):])
		return cmp.Or(printResult(cmd, c.json, done, printRevocation), err)
	}
	return cmd
}

// agrees takes the end of input, or a signal, for a no.
func agrees(cmd *cobra.Command, question string) bool {
	fmt.Fprint(safe(cmd.ErrOrStderr()), question+" [yes/no] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), 100)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "yes" || answer == "y"
	case <-cmd.Context().Done():
		return false
	}
}

// dashedKeyID is the one in 64 of kube-apiserver's IDs that looks like a flag.
var dashedKeyID = regexp.MustCompile(`^-[A-Za-z0-9_-]{42}$`)

func shieldKeyID(args []string) []string {
	i := slices.IndexFunc(args, dashedKeyID.MatchString)
	if i < 0 || !slices.Contains(args[:i], "revoke") || slices.Contains(args, "--") {
		return args
	}
	return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
}

func printRevocation(w io.Writer, r revocation.Revocation) {
	if r.Confirmed {
		fmt.Fprintf(w, "The key %s is revoked, and %s no longer shows it.\n", r.ID, r.IssuerURL)
	} else {
		fmt.Fprintf(w, "The key %s is revoked.\n", r.ID)
	}
	fmt.Fprint(w, `
If someone else may hold the private key, there is more to do:

1. STS caches the JWKS for a time that AWS does not document, and accepts the key until
   then. To stop every exchange meanwhile, stop each irsad, which would make it again,
   and delete each provider. That stops your own workloads too.
`)
	for _, arn := range r.ProviderARNs {
		fmt.Fprintf(w, "\n     aws iam delete-open-id-connect-provider --open-id-connect-provider-arn %s\n", shell.Quote(arn))
	}
	fmt.Fprintf(w, `
2. Sessions already issued last up to 12 hours. End them on each role, and once more with
   a later time when STS refuses the key. Sound pods get new ones.

     aws iam put-role-policy --role-name ROLE --policy-name AWSRevokeOlderSessions \
       --policy-document %s

3. Look in CloudTrail for AssumeRoleWithWebIdentity on the roles that trust the issuer, in
   every account that has a provider for it.
`, shell.Quote(policy.DenySessionsBefore(r.RevokedAt)))
	printTrustingRoles(w, r)
	fmt.Fprint(w, `
4. Whoever holds the key can also sign in to the cluster as any ServiceAccount. Give the API
   servers a new key, remove this one from them, and replace pods that hold its tokens.
`)
	if len(r.Sources) > 0 {
		fmt.Fprintf(w, "   It is still shown by: %s\n", strings.Join(r.Sources, ", "))
	}
}

func printTrustingRoles(w io.Writer, r revocation.Revocation) {
	switch {
	case !r.AreRolesKnown():
		provider := "oidc-provider/" + strings.TrimPrefix(r.IssuerURL, "https://")
		query := "Roles[?contains(to_string(AssumeRolePolicyDocument), '" + provider + "')].Arn"
		fmt.Fprintf(w, "\n     aws iam list-roles --query %s\n", shell.Quote(query))
	case len(r.Roles) == 0:
		fmt.Fprintln(w, "   No role does, in the accounts that irsad knows of.")
	default:
		fmt.Fprintln(w)
	}
	for _, role := range r.Roles {
		fmt.Fprintln(w, "    ", role.ARN)
	}
}

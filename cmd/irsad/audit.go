package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/audit"
	"github.com/irsad/irsad/internal/setup"
)

type auditFlags struct {
	// graph is nil without --graph.
	graph      *audit.Notation
	failOn     audit.Severity
	staticKeys bool
}

func (c *cli) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List which ServiceAccounts can assume which roles, and flag what is unsafe or stale",
		Example: `  irsad audit
  irsad audit --static-keys
  irsad audit --no-cluster --fail-on cannot-tell -o json
  irsad audit --graph dot | dot -Tsvg > roles.svg`,
	}
	flags := auditFlags{failOn: audit.Fail}
	cmd.Flags().Func("graph", "print a graph in this `NOTATION`: dot or mermaid", func(text string) (err error) {
		flags.graph, err = audit.ParseNotation(text)
		return err
	})
	cmd.Flags().BoolVar(&flags.staticKeys, "static-keys", false, "list the workloads that hold an AWS access key, in place of the roles")
	const failOnUsage = "exit with 1 on a finding of this `SEVERITY` or worse: fail, cannot-tell or warn (default: fail)"
	cmd.Flags().Func("fail-on", failOnUsage, func(text string) (err error) {
		flags.failOn, err = audit.ParseSeverity(text)
		return err
	})

	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		return c.audit(cmd, s, flags)
	})
}

func (c *cli) audit(cmd *cobra.Command, s *setup.Setup, flags auditFlags) error {
	if c.asJSON && flags.graph != nil {
		return errors.New("a graph has no JSON form; leave out -o json or --graph")
	}
	if flags.staticKeys {
		return c.auditStaticKeys(cmd, s, flags)
	}
	auditor, err := s.Auditor(cmd.Context())
	if err != nil {
		return err
	}
	report, err := auditor.Run(cmd.Context())
	if err != nil {
		return err
	}
	asText := printAudit
	if flags.graph != nil {
		asText = flags.graph.Draw
		printAuditSummary(stderrOf(cmd), report)
	}
	if err := printResult(cmd, c.asJSON, report, asText); err != nil {
		return err
	}
	return failureUnless(!report.Reaches(flags.failOn))
}

func printAudit(w io.Writer, report *audit.Report) {
	providers := [][]string{{"ISSUER", "KIND", "STATE", "ROLES"}}
	for _, p := range report.Providers {
		kind := string(p.Kind)
		if p.IsThisCluster {
			kind = "this cluster"
		}
		providers = append(providers, []string{p.IssuerURL, kind, string(p.State), strconv.Itoa(p.Roles)})
	}
	access := [][]string{{"ISSUER", "SERVICE ACCOUNT", "ROLE", "CAN ASSUME"}}
	for _, a := range report.Access {
		access = append(access, []string{a.IssuerURL, a.ServiceAccount, a.RoleARN, a.CanAssume})
	}
	roles := [][]string{{"ROLE", "POLICIES"}}
	for _, role := range report.Roles {
		roles = append(roles, []string{role.ARN, describePolicies(role)})
	}
	keys := [][]string{{"ISSUER", "KEY", "FIRST SEEN", "AGE"}}
	for _, key := range report.Keys {
		keys = append(keys, []string{key.IssuerURL, key.ID, key.FirstSeen.Format(time.DateOnly), fmt.Sprintf("at least %d days", key.AgeDays)})
	}
	for _, rows := range [][][]string{providers, access, roles, keys} {
		if len(rows) > 1 {
			printTable(w, rows)
			fmt.Fprintln(w)
		}
	}
	// Findings quote policies, whose line ends could otherwise forge a line of the report.
	escape := strings.NewReplacer("\n", `\n`).Replace
	for _, f := range report.Findings {
		fmt.Fprintf(w, "%s  %s  %s\n", strings.ToUpper(string(f.Severity)), f.ID, escape(f.Resource))
		fmt.Fprintf(w, "    %s\n    Fix: %s\n\n", escape(f.Detail), escape(f.Fix))
	}
	printAuditSummary(w, report)
}

func describePolicies(role audit.Role) string {
	names := slices.Clone(role.Attached)
	for _, name := range role.Inline {
		names = append(names, name+" (inline)")
	}
	text := cmp.Or(strings.Join(names, ", "), "none")
	if role.Boundary != "" {
		text += "; within the boundary " + role.Boundary
	}
	return text
}

func printAuditSummary(w io.Writer, report *audit.Report) {
	for _, skipped := range report.Skipped {
		fmt.Fprintln(w, "Not checked:", skipped)
	}
	var accounts []string
	for _, account := range report.Accounts {
		if account.IsRead {
			accounts = append(accounts, account.ID)
		}
	}
	fmt.Fprintf(w, "Account %s, roles read: %d. Findings: %d fail, %d cannot tell, %d warn.\n",
		strings.Join(accounts, " and "), report.RolesRead, report.Count(audit.Fail), report.Count(audit.CannotTell), report.Count(audit.Warn))
}

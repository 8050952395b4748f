package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/audit"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List which ServiceAccounts can assume which roles, and flag what is unsafe or stale",
		Example: "  irsad audit\n  irsad audit --no-cluster --fail-on cannot-tell -o json\n  irsad audit --graph dot | dot -Tsvg > roles.svg",
	}
	var notation *audit.Notation
	cmd.Flags().Func("graph", "print a graph in this `NOTATION`: dot or mermaid", func(text string) (err error) {
		notation, err = audit.ParseNotation(text)
		return err
	})
	threshold := audit.Fail
	cmd.Flags().Func("fail-on", "exit with 1 on a finding of this `SEVERITY` or worse: fail, cannot-tell or warn (default: fail)", func(text string) (err error) {
		threshold, err = audit.ParseSeverity(text)
		return err
	})
	c.borrowed[cmd] = []string{"kubeconfig", "context", "no-cluster", "annotation-prefix"}

	return c.withSettings(cmd, []config.Section{config.AWS}, func(cmd *cobra.Command, s *setup.Setup) error {
		if c.json && notation != nil {
			return errors.New("a graph has no JSON form; leave out -o json or --graph")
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
		if notation != nil {
			asText = notation.Draw
			printAuditSummary(safe(cmd.ErrOrStderr()), report)
		}
		if err := printResult(cmd, c.json, report, asText); err != nil || !report.Reaches(threshold) {
			return err
		}
		return exitFailure
	})
}

func printAudit(w io.Writer, r *audit.Report) {
	providers := [][]string{{"ISSUER", "KIND", "STATE", "ROLES"}}
	for _, p := range r.Providers {
		kind := map[bool]string{true: "this cluster", false: string(p.Kind)}[p.IsThisCluster]
		providers = append(providers, []string{p.IssuerURL, kind, string(p.State), strconv.Itoa(p.Roles)})
	}
	access := [][]string{{"ISSUER", "SERVICE ACCOUNT", "ROLE", "CAN ASSUME"}}
	for _, a := range r.Access {
		access = append(access, []string{a.IssuerURL, a.ServiceAccount, a.RoleARN, a.CanAssume})
	}
	for _, rows := range [][][]string{providers, access} {
		if len(rows) > 1 {
			printRoleTable(w, rows)
			fmt.Fprintln(w)
		}
	}
	oneLine := strings.NewReplacer("\n", `\n`).Replace
	for _, f := range r.Findings {
		fmt.Fprintf(w, "%s  %s  %s\n    %s\n    Fix: %s\n\n", strings.ToUpper(string(f.Severity)), f.ID, oneLine(f.Resource), oneLine(f.Detail), oneLine(f.Fix))
	}
	printAuditSummary(w, r)
}

func printAuditSummary(w io.Writer, r *audit.Report) {
	for _, skipped := range r.Skipped {
		fmt.Fprintln(w, "Not checked:", skipped)
	}
	fmt.Fprintf(w, "Account %s, roles read: %d. Findings: %d fail, %d cannot tell, %d warn.\n",
		r.Account, r.RolesRead, r.Count(audit.Fail), r.Count(audit.CannotTell), r.Count(audit.Warn))
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/kube/migrate"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Say the one next safe step in moving the API servers to the issuer",
		Long:  "Say the one next safe step in moving the API servers to the issuer, as your installer's\nconfiguration. Run it again after each step: it checks that one, and never edits the control plane.",
		Example: `  irsad migrate --config irsad.yaml
  irsad migrate --config irsad.yaml --api-server 10.0.0.1:6443 --api-server 10.0.0.2:6443
  irsad migrate --config irsad.yaml --distro k3s --no-cluster`,
	}
	var flags setup.MigrationFlags
	addInstallerFlag(cmd, &flags.Distro)
	cmd.Flags().StringArrayVar(&flags.OldIssuers, "old-issuer", nil, "an `ISSUER` that must be accepted too, if irsad does not find it; repeats")
	cmd.Flags().BoolVar(&flags.AssumeRolled, "assume-rolled", false, "take your word that the servers which irsad cannot ask accept the new issuer")
	c.borrowed[cmd] = []string{"kubeconfig", "context", "api-server", "no-cluster", "canary-service-account", "issuer-url", "bucket", "prefix", "region", "issuer-ca", "audience"}

	return c.withSettings(cmd, []config.Section{}, func(cmd *cobra.Command, s *setup.Setup) error {
		migration, err := s.ForMigration(flags)
		if err != nil {
			return err
		}
		guide, err := migration.Next(cmd.Context())
		if err != nil {
			return err
		}
		for _, warning := range guide.Warnings {
			fmt.Fprintln(safe(cmd.ErrOrStderr()), "Warning:", warning)
		}
		return cmp.Or(printResult(cmd, c.json, guide, printMigration), guide.Err())
	})
}

// addInstallerFlag hides the setting of that name, which takes only installers whose node files irsad knows.
func addInstallerFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "distro", "", fmt.Sprintf("the installer's `NAME` (default: recognised from the cluster): %s", distro.Installers()))
}

var migrationSteps = map[migrate.Step]string{
	migrate.Accept:  "First roll: every API server accepts the new issuer, and the old one signs",
	migrate.Publish: "The issuer's documents are public, with the cluster's keys",
	migrate.Sign:    "Second roll: the new issuer signs, and the old one stays accepted",
}

var migrationInstructions = map[migrate.Step]string{
	migrate.Accept:  "Set these in place of any earlier values of the same flags. Keep the key files as they are.",
	migrate.Sign:    "Set these in place of any earlier values of the same flags. Keep the key files as they are.",
	migrate.Publish: "Leave the API servers as they are: STS could not verify the new issuer's tokens.\nRun `irsad apply` with the same settings, or `irsad run` if irsad serves the documents.\nIf the API server is the issuer, see `irsad render apiserver-issuer`.",
	migrate.FixKeys: "Change no issuer yet. First give every API server the public keys of all, in the one file\nthat --service-account-key-file names, and restart the servers one at a time.",
	migrate.Done:    "Done: every API server that was asked signs with the issuer. Keep any old issuer accepted:\na pod's own token lasts a year, and some programs never read it again.",
	migrate.Create:  "These settings are only for a cluster that has never run. On a running one they would void\nevery token: there, run `irsad migrate` with its kubeconfig.",
}

func printMigration(w io.Writer, g migrate.Guide) {
	printFacts(w, fact{"Issuer", g.IssuerURL}, fact{"Installer", string(g.Installer)})
	for _, server := range g.Servers {
		fmt.Fprintf(w, "\n%s\n  signs as   %s\n  accepts    %s\n  audiences  %s\n",
			server.Name, server.Issuers[0], strings.Join(server.Issuers, ", "), strings.Join(server.Audiences, ", "))
	}
	printMigrationList(w, "UNSAFE:", g.Unsafe)
	printMigrationSteps(w, g.Step)
	fmt.Fprintf(w, "\n%s\n", migrationInstructions[g.Step])
	printMigrationChange(w, g.Change)
	printMigrationList(w, "Still to do:", g.Pending)
	printWayBack(w, g)
	printTokenConsumers(w, g)
	printMigrationList(w, "Not checked:", g.Unchecked)
	printMigrationList(w, "A pod from before the second roll holds the old issuer's token for AWS for up to a day.\nTo renew those now:", g.Restarts)
	if g.Step != migrate.Done && g.Step != migrate.Create {
		fmt.Fprintln(w, "\nThen run `irsad migrate` again, with the same settings.")
	}
}

func printMigrationSteps(w io.Writer, step migrate.Step) {
	current := slices.Index(migrate.Steps(), step)
	if current < 0 {
		return
	}
	fmt.Fprintln(w)
	for i, step := range migrate.Steps() {
		mark := ""
		if i == current {
			mark = "next"
		}
		fmt.Fprintf(w, "  %-5s %d. %s\n", mark, i+1, migrationSteps[step])
	}
}

func printMigrationChange(w io.Writer, change *migrate.Change) {
	if change == nil {
		return
	}
	for _, edit := range change.Edits {
		printMigrationEdit(w, edit)
	}
	fmt.Fprintf(w, "\n%s\n", change.Apply)
	printMigrationList(w, "Note:", change.Notes)
}

func printMigrationEdit(w io.Writer, edit migrate.Edit) {
	fmt.Fprintf(w, "\nIn %s:\n\n", edit.Where)
	for line := range strings.Lines(edit.Content) {
		fmt.Fprint(w, "    ", line)
	}
}

// printWayBack leaves out the edits that the step and its undoing share.
func printWayBack(w io.Writer, g migrate.Guide) {
	if g.Rollback == nil {
		return
	}
	if slices.Contains(g.Rollback.Issuers, g.IssuerURL) {
		fmt.Fprintln(w, "\nThe way back, should you need it, has the old issuer sign again. It is one more roll.")
	} else {
		fmt.Fprintln(w, "\nThe way back, should you need it, is safe only if no server has ever signed with the new issuer.")
	}
	for _, edit := range g.Rollback.Edits {
		if g.Change == nil || !slices.Contains(g.Change.Edits, edit) {
			printMigrationEdit(w, edit)
		}
	}
	if g.Change == nil || g.Change.Apply != g.Rollback.Apply {
		fmt.Fprintf(w, "\n%s\n", g.Rollback.Apply)
	}
	printMigrationList(w, "Note:", slices.DeleteFunc(slices.Clone(g.Rollback.Notes), func(note string) bool { return g.Change != nil && slices.Contains(g.Change.Notes, note) }))
}

func printTokenConsumers(w io.Writer, g migrate.Guide) {
	if g.Step == migrate.Create || g.Step == migrate.Done && g.Rollback == nil {
		return
	}
	fmt.Fprintln(w, "\nWhatever else verifies this cluster's tokens (Vault, a mesh, another cloud) may pin the old\nissuer, and must take both by the second roll.")
	var lines []string
	for _, consumer := range g.Consumers {
		line := consumer.Audience + ": " + consumer.Pods[0]
		if more := len(consumer.Pods) - 1; more > 0 {
			line += fmt.Sprintf(" and %d more, which -o json lists", more)
		}
		lines = append(lines, line)
	}
	printMigrationList(w, "Pods hold tokens for these audiences:", lines)
}

func printMigrationList(w io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/initial"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/kube/migrate"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Print the next safe step in moving the API servers to the issuer",
		Long: "Print the next safe step in moving the API servers to the issuer, as your installer's\n" +
			"configuration. Run it again after each step: it checks that step, and never edits the control plane.",
		Example: `  irsad migrate --config irsad.yaml
  irsad migrate --config irsad.yaml --api-server 10.0.0.1:6443 --api-server 10.0.0.2:6443
  irsad migrate --config irsad.yaml --distro k3s --no-cluster`,
	}
	var flags setup.MigrateFlags
	addInstallerFlag(cmd, &flags.Distro)
	cmd.Flags().StringArrayVar(&flags.OldIssuers, "old-issuer", nil,
		"an `ISSUER` that must be accepted too, if irsad does not find it; repeats")
	cmd.Flags().BoolVar(&flags.AssumeRolled, "assume-rolled", false,
		"assume that the API servers which irsad cannot reach accept the new issuer")

	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		migration, err := s.ForMigration(flags)
		if err != nil {
			return err
		}
		guide, err := migration.Next(cmd.Context())
		if err != nil {
			return err
		}
		for _, warning := range guide.Warnings {
			printWarning(cmd, warning)
		}
		asText := func(w io.Writer, guide migrate.Guide) {
			printMigration(w, guide)
			if guide.Step == migrate.Done && !guide.IsDestroyed {
				printNext(w, nextUnlessDone, initial.PathFor(s.Config()).AfterMigration())
			}
		}
		return cmp.Or(printResult(cmd, c.asJSON, guide, asText), guide.Err())
	})
}

// addInstallerFlag adds a --distro that shadows the setting of that name. It accepts every installer,
// whereas the setting accepts only those whose files irsad can find on a node.
func addInstallerFlag(cmd *cobra.Command, name *string) {
	usage := fmt.Sprintf("the installer's `NAME` (default: recognised from the cluster): %s", distro.Installers())
	cmd.Flags().StringVar(name, "distro", "", usage)
}

var migrationSteps = map[migrate.Step]string{
	migrate.Accept:  "First roll: every API server accepts the new issuer, and the old one signs",
	migrate.Publish: "A check, and no roll: the issuer's documents are public, with the cluster's keys",
	migrate.Sign:    "Second roll: the new issuer signs, and the old one stays accepted",
}

var migrationInstructions = map[migrate.Step]string{
	migrate.Accept: "Set these in place of any earlier values of the same flags. Keep the key files as they are.",
	migrate.Sign:   "Set these in place of any earlier values of the same flags. Keep the key files as they are.",
	migrate.Publish: "Leave the API servers as they are: STS could not verify the new issuer's tokens.\n" +
		"Run `irsad apply` with the same settings, or `irsad run` if irsad serves the documents.\n" +
		"If the API server is the issuer, see `irsad render apiserver-issuer`.",
	migrate.FixKeys: "Do not change the issuer yet. First give every API server the public keys of all servers, in the file\n" +
		"that --service-account-key-file names, and restart the servers one at a time.",
	migrate.Done: "Done: every API server that was asked signs with the issuer. Keep any old issuer accepted:\n" +
		"a pod's own token lasts a year, and some programs never read it again. Unless a daemon runs,\n" +
		"run `irsad apply` once more. From then on, `irsad status` fails if an upgrade drops the flag.",
	migrate.Create: "These settings are only for a cluster that has never run. On a running one they would invalidate\n" +
		"every token, so run `irsad migrate` with its kubeconfig instead.",
}

// migrationInstruction returns the sentences that say where the migration stands, and what to do.
func migrationInstruction(guide migrate.Guide) string {
	switch {
	case guide.IsDestroyed && guide.Step == migrate.Done:
		return "Done: the issuer was destroyed, so there is nothing left to migrate to."
	case guide.Step == migrate.Publish && guide.HasFinishedBothRolls:
		return "Both rolls are done, but STS could not verify the issuer's tokens. Unless you have destroyed\n" +
			"the issuer, run `irsad status` with the same settings, which says what is missing."
	}
	return migrationInstructions[guide.Step]
}

func printMigration(w io.Writer, guide migrate.Guide) {
	isDone := guide.Step == migrate.Done
	if isDone {
		fmt.Fprintf(w, "%s\n\n", migrationInstruction(guide))
	}
	printFields(w, field{"Issuer", guide.IssuerURL}, field{"Installer", string(guide.Installer)})
	for _, server := range guide.Servers {
		fmt.Fprintf(w, "\n%s\n  signs as   %s\n  accepts    %s\n  audiences  %s\n",
			server.Name, server.Issuers[0], strings.Join(server.Issuers, ", "), strings.Join(server.Audiences, ", "))
	}
	printList(w, "UNSAFE:", guide.Unsafe)
	if !isDone {
		printMigrationSteps(w, guide.Step)
		fmt.Fprintf(w, "\n%s\n", migrationInstruction(guide))
	}
	printMigrationChange(w, guide.Change)
	printList(w, "Still to do:", guide.Pending)
	printRollback(w, guide)
	printTokenConsumers(w, guide)
	printList(w, "Not checked:", guide.Unchecked)
	printList(w, "A pod from before the change holds the old issuer's token for AWS for up to a day.\n"+
		"To renew those now:", guide.Restarts)
	if !isDone && guide.Step != migrate.Create {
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
		printMigrationEdit(w, "In", edit)
	}
	fmt.Fprintf(w, "\n%s\n", change.Apply)
	printList(w, "Note:", change.Notes)
}

func printMigrationEdit(w io.Writer, lead string, edit migrate.Edit) {
	fmt.Fprintf(w, "\n%s %s:\n\n", lead, edit.Where)
	for line := range strings.Lines(edit.Content) {
		fmt.Fprint(w, "    ", line)
	}
}

// printRollback prints how to undo the step. It leaves out the edits and notes that the step itself has already shown.
func printRollback(w io.Writer, guide migrate.Guide) {
	if guide.Rollback == nil {
		return
	}
	// Settings at the end of a finished migration would be taken for one more step.
	if guide.Step == migrate.Done && !guide.IsDestroyed {
		fmt.Fprintln(w, "\nShould you ever need the way back, -o json has it as way_back.")
		return
	}
	if slices.Contains(guide.Rollback.Issuers, guide.IssuerURL) {
		fmt.Fprintln(w, "\nThe way back (not now) has the old issuer sign again, and takes one more roll.")
	} else {
		fmt.Fprintln(w, "\nThe way back (not now) takes one more roll. It is safe only if no server has ever signed with the new issuer.")
	}
	for _, edit := range guide.Rollback.Edits {
		if guide.Change == nil || !slices.Contains(guide.Change.Edits, edit) {
			printMigrationEdit(w, "Only to go back, in", edit) // This is often the same file as above, with other content.
		}
	}
	if guide.Change == nil || guide.Change.Apply != guide.Rollback.Apply {
		fmt.Fprintf(w, "\n%s\n", guide.Rollback.Apply)
	}
	isShown := func(note string) bool { return guide.Change != nil && slices.Contains(guide.Change.Notes, note) }
	printList(w, "Note:", slices.DeleteFunc(slices.Clone(guide.Rollback.Notes), isShown))
}

func printTokenConsumers(w io.Writer, guide migrate.Guide) {
	if guide.Step == migrate.Create || guide.Step == migrate.Done || guide.HasFinishedBothRolls {
		return
	}
	fmt.Fprintln(w, "\nWhatever else verifies this cluster's tokens (Vault, a mesh, another cloud) may pin the old\n"+
		"issuer, and must accept both before the second roll.")
	var lines []string
	for _, consumer := range guide.Consumers {
		line := consumer.Audience + ": " + consumer.Pods[0]
		if more := len(consumer.Pods) - 1; more > 0 {
			line += fmt.Sprintf(" and %d more, which -o json lists", more)
		}
		lines = append(lines, line)
	}
	printList(w, "Pods hold tokens for these audiences:", lines)
}

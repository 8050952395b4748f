package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/keygen"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/state"
)

func (c *cli) keysCommand() *cobra.Command {
	return commandGroup("keys", "List, generate, rotate or revoke signing keys",
		c.keysListCommand(), c.keysGenerateCommand(), c.keysRotateCommand(), c.keysRevokeCommand())
}

type keyList struct {
	Keys []state.KeyStatus `json:"keys"`
}

func (c *cli) keysListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the keys of the sources and of the ledger"}
	c.fleetSupport[cmd] = fleetSupport{runsForAllMembers: true}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		reconciler, err := s.ForKeysList()
		if err != nil {
			return err
		}
		keys, warnings, err := reconciler.ListKeys(cmd.Context())
		if len(keys) == 0 && err != nil {
			return err
		}
		printWarnings(cmd, warnings)
		return cmp.Or(printResult(cmd, c.asJSON, keyList{keys}, printKeys), err)
	})
}

func printKeys(w io.Writer, list keyList) {
	timeCell := func(moment time.Time) string {
		if moment.IsZero() {
			return "-"
		}
		return moment.Format(time.RFC3339)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY ID\tALG\tSTATE\tFIRST SEEN\tDROPS AT\tTIME LEFT\tSOURCES")
	for _, key := range list.Keys {
		left := "-"
		if key.SecondsLeft != nil {
			left = (time.Duration(*key.SecondsLeft) * time.Second).String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", key.ID, cmp.Or(key.Algorithm, "-"), key.State,
			timeCell(key.FirstSeen), timeCell(key.DropsAt), left, cmp.Or(strings.Join(key.Sources, ", "), "-"))
	}
	_ = table.Flush() // Writing to the buffer of printResult cannot fail.
}

func (c *cli) keysGenerateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "generate", Short: "Write a key pair for a new cluster, as sa.key and sa.pub", Args: cobra.NoArgs}
	dir := cmd.Flags().String("dir", ".", "the `DIR` to write into")
	dryRun := addDryRunFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			changes, err := keygen.Plan(*dir)
			if err != nil {
				return err
			}
			return c.showPreview(cmd, nil, changes...)
		}
		pair, err := keygen.Generate(*dir)
		if err != nil {
			return err
		}
		return printResult(cmd, c.asJSON, pair, printKeyPair)
	}
	return cmd
}

func printKeyPair(w io.Writer, pair keygen.Pair) {
	printFields(w,
		field{"Key ID", pair.ID},
		field{"Private key", pair.PrivateFile + " (for the installer only)"},
		field{"Public key", pair.PublicFile + " (for --key, or for --next in a rotation)"},
	)
}

//go:build manpages

// This file replaces main.go in a program that writes irsad's manual pages, which tools/dist runs.
// The build tag keeps cobra/doc and its Markdown parser out of the irsad binary.

package main

import (
	"bytes"
	"cmp"
	"flag"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

func main() {
	log.SetFlags(0)
	dir := flag.String("out", ".", "the folder to write into")
	epoch := flag.Int64("epoch", 0, "the date of the pages, in Unix seconds")
	flag.Parse()

	c := newCLI()
	c.listsAllSettings = true
	root := c.rootCommand(io.Discard)
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			cmd.Hidden = true // The packages install the completions themselves.
		}
	}
	header := doc.GenManHeader{Source: "irsad " + version(), Date: new(time.Unix(*epoch, 0).UTC())}
	if err := c.writeManPages(root, header, *dir); err != nil {
		log.Fatal("manpages: ", err)
	}
}

// writeManPages writes a page for cmd and for each command below it. doc.GenManTree would list every setting on every page.
func (c *cli) writeManPages(cmd *cobra.Command, header doc.GenManHeader, dir string) error {
	for _, sub := range cmd.Commands() {
		if !sub.IsAvailableCommand() {
			continue
		}
		if err := c.writeManPages(sub, header, dir); err != nil {
			return err
		}
	}
	c.hideUnrelatedSettings(cmd)
	if settingsOf(cmd).readsAny() {
		cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + "\n\n" + settingsNote
	}
	cmd.InitDefaultVersionFlag()
	cmd.DisableAutoGenTag = true
	var page bytes.Buffer
	if err := doc.GenMan(cmd, &header, &page); err != nil {
		return err
	}
	name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1"
	return os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o600)
}

// hideUnrelatedSettings leaves visible only the settings that cmd reads.
func (c *cli) hideUnrelatedSettings(cmd *cobra.Command) {
	groups := c.flagGroups(cmd)
	cmd.Root().PersistentFlags().VisitAll(func(setting *pflag.Flag) {
		setting.Hidden = !slices.ContainsFunc(groups, func(group flagGroup) bool { return group.flags.Lookup(setting.Name) == setting })
	})
}

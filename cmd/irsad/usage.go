package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/config"
)

// usage replaces cobra's usage text, so that it lists only the settings that matter to cmd.
func (c *cli) usage(cmd *cobra.Command) error {
	var text strings.Builder
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "Usage:\n  %s COMMAND [flags]\n\nCommands:\n", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(&text, "  %-*s  %s\n", sub.NamePadding(), sub.Name(), sub.Short)
			}
		}
	} else {
		fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	}
	if cmd.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", cmd.Example)
	}
	for _, group := range c.flagGroups(cmd) {
		fmt.Fprintf(&text, "\n%s:\n%s", group.title, group.flags.FlagUsages())
	}
	if settingsOf(cmd).readsAny() {
		fmt.Fprintf(&text, "\n%s\n", settingsNote)
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text.String())
	return err
}

const settingsNote = "A setting such as --issuer-url is also the variable IRSAD_ISSUER_URL, and the key\nissuer-url in the config file."

func (c *cli) addHelpFlags(flags *pflag.FlagSet) {
	flags.BoolP("help", "h", false, "show this help")
	flags.BoolFunc("help-all", "show this help with every setting that the command reads", func(string) error {
		c.listsAllSettings = true
		return flags.Set("help", "true")
	})
}

type flagGroup struct {
	title string
	flags *pflag.FlagSet
}

// flagGroups returns the flags that the help of cmd shows: first its own, and then the common settings or each section.
func (c *cli) flagGroups(cmd *cobra.Command) []flagGroup {
	use := settingsOf(cmd)
	own := cmd.LocalNonPersistentFlags()
	own.AddFlag(cmd.Root().PersistentFlags().Lookup("output"))
	if use.readsAny() {
		own.AddFlag(cmd.Root().PersistentFlags().Lookup("help-all"))
	}
	groups := []flagGroup{{"Flags", own}}
	for _, flag := range c.loader.Flags() {
		switch {
		case own.Lookup(flag.Name) != nil: // The command has a flag of its own by that name.
		case flag.Section == config.General && use.readsAny():
			own.AddFlag(flag.Flag)
		case c.listsAllSettings && use.reads(flag):
			groups = addToGroup(groups, string(flag.Section), flag.Flag)
		case use.isCommon(flag):
			groups = addToGroup(groups, "Common settings (--help-all lists the rest)", flag.Flag)
		}
	}
	return groups
}

func addToGroup(groups []flagGroup, title string, flag *pflag.Flag) []flagGroup {
	i := slices.IndexFunc(groups, func(group flagGroup) bool { return group.title == title })
	if i < 0 {
		i = len(groups)
		groups = append(groups, flagGroup{title, pflag.NewFlagSet(title, pflag.ContinueOnError)})
		groups[i].flags.SortFlags = false
	}
	groups[i].flags.AddFlag(flag)
	return groups
}

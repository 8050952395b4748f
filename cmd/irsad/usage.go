package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
)

// usage is cobra's, but with the settings in sections, and only those that matter to cmd.
func (c *cli) usage(cmd *cobra.Command) error {
	var text strings.Builder
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "Usage:\n  %s COMMAND [flags]\n\nCommands:\n", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(&text, "  %-18s%s\n", sub.Name(), sub.Short)
			}
		}
	} else {
		fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	}
	if cmd.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", cmd.Example)
	}

	general := cmd.LocalNonPersistentFlags()
	general.AddFlag(cmd.Root().PersistentFlags().Lookup("output"))
	for _, name := range c.borrowed[cmd] {
		general.AddFlag(cmd.Root().PersistentFlags().Lookup(name))
	}
	sections, takesSettings := c.sections[cmd]
	if takesSettings {
		general.AddFlagSet(c.loader.Flags(config.General))
	}
	fmt.Fprintf(&text, "\nFlags:\n%s", general.FlagUsages())
	for _, section := range sections {
		fmt.Fprintf(&text, "\n%s:\n%s", section, c.loader.Flags(section).FlagUsages())
	}
	if takesSettings {
		text.WriteString("\nA setting such as --issuer-url is also the variable IRSAD_ISSUER_URL, and the key\nissuer-url in the config file.\n")
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text.String())
	return err
}

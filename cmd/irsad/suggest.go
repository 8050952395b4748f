package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/config"
)

func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return withHint(cmd, err, "", nil)
	}
	typed := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" { // a long flag with one hyphen
		typed, _, _ = strings.Cut(letters, "=")
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	return withHint(cmd, err, "--", config.Suggest(typed, names))
}

// noUnknownCommand is cobra.NoArgs for a group, with the suggestion that cobra makes at the root alone.
func noUnknownCommand(cmd *cobra.Command, args []string) error {
	err := cobra.NoArgs(cmd, args)
	if err == nil {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return withHint(cmd, err, "", config.Suggest(args[0], names))
}

func withHint(cmd *cobra.Command, err error, prefix string, meant []string) error {
	if len(meant) == 0 {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	}
	return fmt.Errorf("%w; did you mean %s? See `%s --help`", err, prefix+strings.Join(meant, " or "+prefix), cmd.CommandPath())
}

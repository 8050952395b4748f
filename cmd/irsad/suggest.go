package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/config"
)

// explainFlagError adds a pointer to the help to an error of the flag parser, and suggests flags for a mistyped one.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return withHint(cmd, err, "", nil)
	}
	typed := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" { // The user may have typed a long flag with one hyphen.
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

// rejectUnknownCommand is cobra.NoArgs with suggestions, which cobra itself makes only for the root command.
func rejectUnknownCommand(cmd *cobra.Command, args []string) error {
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

func withHint(cmd *cobra.Command, err error, prefix string, suggestions []string) error {
	if len(suggestions) == 0 {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	}
	return fmt.Errorf("%w; did you mean %s? See `%s --help`", err, prefix+strings.Join(suggestions, " or "+prefix), cmd.CommandPath())
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/setup"
)

// A cli is what all commands share. Every command takes every setting, so that
// one config file or argument list serves them all.
type cli struct {
	loader   *config.Loader
	json     bool
	sections map[*cobra.Command][]config.Section
	// borrowed are single settings that a command's help shows, of sections that it does not.
	borrowed map[*cobra.Command][]string
	// inFleet is what a command does with a member, if it does more than look at one.
	inFleet map[*cobra.Command]fleetUse
}

func newCLI() *cli {
	return &cli{sections: map[*cobra.Command][]config.Section{}, borrowed: map[*cobra.Command][]string{}, inFleet: map[*cobra.Command]fleetUse{}}
}

func newRootCommand(stdout io.Writer) *cobra.Command { return newCLI().rootCommand(stdout) }

func (c *cli) rootCommand(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "irsad",
		Short: "IAM Roles for Service Accounts, for any Kubernetes cluster",
		Long: `irsad makes AWS trust a cluster's ServiceAccount tokens. It publishes the
cluster's signing keys, registers the IAM OIDC provider, and writes a trust
policy into the cluster.`,
		Example: `  irsad plan  --bucket my-oidc --region eu-west-1
  irsad apply --bucket my-oidc --region eu-west-1`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	c.loader = config.NewLoader(root.PersistentFlags())
	root.PersistentFlags().FuncP("output", "o", "the result's `FORMAT`: text or json", func(format string) error {
		if c.json = format == "json"; !c.json && format != "text" {
			return errors.New("must be text or json")
		}
		return nil
	})
	root.SetUsageFunc(c.usage)
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		c.initCommand(), c.migrateCommand(), c.planCommand(), c.applyCommand(), c.runCommand(), c.statusCommand(), c.destroyCommand(), c.keysCommand(),
		c.webhookCommand(), c.doctorCommand(), c.roleCommand(), c.auditCommand(), c.renderCommand(), c.versionCommand(),
	)
	root.SetOut(stdout) // the completion command takes this up as it is made
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = needsCommand
	}
	return root
}

// withSettings makes run the action of cmd, whose help then shows sections.
func (c *cli) withSettings(cmd *cobra.Command, sections []config.Section, run func(*cobra.Command, *setup.Setup) error) *cobra.Command {
	c.sections[cmd] = sections
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := c.load(cmd, os.Getenv)
		if err != nil {
			return err
		}
		if f := s.Config().Fleet; f.Enabled && !f.NamesMember() && c.inFleet[cmd].takesAll {
			return c.runForEachMember(cmd, s, run)
		}
		return run(cmd, s)
	}
	return cmd
}

func (c *cli) load(cmd *cobra.Command, getenv func(string) string) (*setup.Setup, error) {
	if flag := c.loader.Passed(config.Admission); flag != "" {
		return nil, fmt.Errorf("--%s is for `irsad webhook` alone; see `%s --help`", flag, cmd.CommandPath())
	}
	settings, err := c.loader.Load(getenv)
	if err != nil {
		return nil, err
	}
	s, err := setup.New(cmd.Context(), settings, func(text string) { fmt.Fprintln(safe(cmd.ErrOrStderr()), "irsad:", text) })
	if err == nil && settings.Fleet.NamesMember() {
		return c.loadMember(cmd, s)
	}
	if err != nil || !slices.Contains(c.sections[cmd], config.Consent) {
		return s, err
	}
	return s.ForAdoption(cmd.Context())
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: noUnknownCommand, RunE: needsCommand}
	cmd.AddCommand(commands...)
	return cmd
}

// needsCommand keeps cobra from answering a misspelt command with help and success.
func needsCommand(cmd *cobra.Command, _ []string) error {
	return fmt.Errorf("%s needs a command; see `%s --help`", cmd.Name(), cmd.CommandPath())
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/subprocess"
)

// A cli holds what all commands share.
type cli struct {
	loader *config.Loader
	asJSON bool
	// listsAllSettings is set by --help-all.
	listsAllSettings bool
	// fleetSupport says how each command treats --fleet. A command with no entry works on one member and changes nothing.
	fleetSupport map[*cobra.Command]fleetSupport
}

// An action is the body of a command, which runs once the settings are loaded.
// In a fleet it runs for each member, with a cmd that has only that member's context and output.
type action func(cmd *cobra.Command, s *setup.Setup) error

func newCLI() *cli {
	return &cli{fleetSupport: map[*cobra.Command]fleetSupport{}}
}

func newRootCommand(stdout io.Writer) *cobra.Command { return newCLI().rootCommand(stdout) }

func (c *cli) rootCommand(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "irsad",
		Short: "IAM Roles for Service Accounts, for any Kubernetes cluster",
		Long: `irsad makes AWS trust a cluster's ServiceAccount tokens. It publishes the
cluster's signing keys, registers the IAM OIDC provider, and writes a trust
policy into the cluster.`,
		Example: `  irsad init    # start here: it writes irsad.yaml, and lists the commands that follow
  irsad doctor --pod NAMESPACE/NAME`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: c.checkFlags,
	}
	c.loader = config.NewLoader(root.PersistentFlags())
	root.PersistentFlags().FuncP("output", "o", "the result's `FORMAT`: text or json", func(format string) error {
		if format != "text" && format != "json" {
			return errors.New("must be text or json")
		}
		c.asJSON = format == "json"
		return nil
	})
	c.addHelpFlags(root.PersistentFlags())
	root.SetUsageFunc(c.usage)
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		c.initCommand(), c.migrateCommand(), c.planCommand(), c.applyCommand(), c.runCommand(), c.statusCommand(),
		c.destroyCommand(), c.keysCommand(), c.webhookCommand(), c.doctorCommand(), c.selftestCommand(),
		c.roleCommand(), c.auditCommand(), c.renderCommand(), c.versionCommand(),
	)
	root.SetOut(stdout) // This must come first, as the completion command copies the writer when it is created.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = requireSubcommand
	}
	return root
}

// withSettings makes cmd load the settings and then call run.
func (c *cli) withSettings(cmd *cobra.Command, run action) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := c.load(cmd, os.Getenv)
		if err != nil {
			return err
		}
		fleet := s.Config().Fleet
		if fleet.Enabled && !fleet.NamesMember() && c.fleetSupport[cmd].runsForAllMembers {
			return c.runForEachMember(cmd, s, run)
		}
		return run(cmd, s)
	}
	return cmd
}

// load reads the settings. It narrows them to one member for --member, and finds the issuer's bucket for --adopt.
func (c *cli) load(cmd *cobra.Command, getenv func(string) string) (*setup.Setup, error) {
	settings, err := c.loadConfig(cmd, getenv)
	if err != nil {
		return nil, err
	}
	mentionUnreadFile(cmd, settings)
	settings.IsAttended = cmd.Name() != runCommandName && subprocess.HasTerminal()
	s, err := setup.New(cmd.Context(), settings, func(text string) { fmt.Fprintln(stderrOf(cmd), "irsad:", text) })
	switch {
	case err != nil:
		return nil, err
	case settings.Fleet.NamesMember():
		return c.loadMember(cmd, s)
	case settingsOf(cmd).adopts:
		return s.ForAdoption(cmd.Context())
	}
	return s, nil
}

func (c *cli) loadConfig(cmd *cobra.Command, getenv func(string) string) (config.Config, error) {
	job := cmd.Flags().Lookup("for") // This is the flag of `render permissions`.
	c.loader.IsForSelftest = cmd.Name() == selftestCommandName || job != nil && job.Value.String() == selftestCommandName
	return c.loader.Load(getenv)
}

// commandGroup returns a command that only holds subcommands.
func commandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: rejectUnknownCommand, RunE: requireSubcommand}
	cmd.AddCommand(commands...)
	return cmd
}

// requireSubcommand keeps cobra from answering a missing subcommand with help and exit status 0.
func requireSubcommand(cmd *cobra.Command, _ []string) error {
	return fmt.Errorf("%s needs a command; see `%s --help`", cmd.Name(), cmd.CommandPath())
}

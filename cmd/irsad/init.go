package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/initial"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Look at the cluster, write a config file, and say what comes next",
		Long: "Look at the cluster, write a config file, and say what comes next. It asks only what\n" +
			"flags have not answered, writes every setting that you give, and changes nothing else.",
		Example: `  irsad init
  irsad init --bucket my-oidc --region eu-west-1 --file prod.yaml`,
	}
	file := cmd.Flags().String("file", usualConfigFile, "the config `FILE` to write, which must not exist")
	var installer string
	addInstallerFlag(cmd, &installer)
	dryRun := addDryRunFlag(cmd)

	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		start, err := s.ForInit(*file, installer, initial.NewTerminal(os.Stdin, stderrOf(cmd)))
		if err != nil {
			return err
		}
		start.IsDryRun = *dryRun
		result, err := start.Write(cmd.Context())
		if err != nil {
			return err
		}
		if *dryRun {
			lines := strings.Split(strings.TrimSpace(result.Content), "\n")
			return c.showPreview(cmd, nil, plan.Change{Action: plan.Create, Resource: "file", Name: result.File, Details: lines})
		}
		return printResult(cmd, c.asJSON, result, printInit)
	})
}

func printInit(w io.Writer, result initial.Result) {
	printFields(w,
		field{"Cluster", result.Server},
		field{"Installer", string(result.Installer)},
		field{"Signs as", result.SigningIssuer},
		field{"Issuer", result.IssuerURL},
	)
	fmt.Fprintf(w, "\nWrote %s.\n", result.File)
	if result.RegisterOnly && result.SigningIssuer == result.IssuerURL {
		fmt.Fprintln(w, "The cluster has its issuer already, so irsad only registers it. Whoever hosts it must keep its keys current.")
	}
	printNext(w, "Next:", result.Next)
}

// nextUnlessDone is the title of the next steps in a command that is also run on clusters that are set up already.
const nextUnlessDone = "Next, unless you have done so:"

func printNext(w io.Writer, title string, steps []initial.Next) {
	fmt.Fprintf(w, "\n%s\n", title)
	for i, next := range steps {
		fmt.Fprintf(w, "  %d. %s.\n", i+1, next.Purpose)
		if next.Command != "" {
			fmt.Fprintf(w, "       %s\n", next.Command)
		}
	}
}

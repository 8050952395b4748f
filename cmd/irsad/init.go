package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/initial"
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
	file := cmd.Flags().String("file", "irsad.yaml", "the config `FILE` to write, which must not exist")
	var installer string
	addInstallerFlag(cmd, &installer)
	c.helpSettings[cmd] = []string{"kubeconfig", "context", "no-cluster", "key", "cluster-name"}

	return c.withSettings(cmd, []config.Section{config.Hosting, config.AWS}, func(cmd *cobra.Command, s *setup.Setup) error {
		start, err := s.ForInit(*file, installer, initial.NewTerminal(os.Stdin, stderrOf(cmd)))
		if err != nil {
			return err
		}
		result, err := start.Write(cmd.Context())
		if err != nil {
			return err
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
	fmt.Fprintln(w, "\nNext:")
	for i, next := range result.Next {
		fmt.Fprintf(w, "  %d. %s.\n", i+1, next.Purpose)
		if next.Command != "" {
			fmt.Fprintf(w, "       %s\n", next.Command)
		}
	}
}

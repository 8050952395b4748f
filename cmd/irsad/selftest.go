package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/selftest"
	"github.com/irsad/irsad/internal/setup"
)

const selftestCommandName = "selftest"

type selftestFlags struct {
	yes, dryRun, measureKeys bool
	role                     role.Spec
}

func (c *cli) selftestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   selftestCommandName,
		Short: "Prove the whole chain in your AWS account with a throwaway issuer, and remove that again",
		Example: `  irsad selftest --region eu-west-1
  irsad selftest --region eu-west-1 --cloudfront
  irsad selftest --config irsad.yaml --measure-keys --yes -o json`,
	}
	var flags selftestFlags
	addYesFlag(cmd, &flags.yes)
	dryRun := addDryRunFlag(cmd)
	cmd.Flags().BoolVar(&flags.measureKeys, "measure-keys", false,
		"also time how long STS takes to accept a new key and to drop a revoked one; each may take up to --cache-wait")
	for _, field := range role.Fields() {
		if field.Name == "path" || field.Name == "permissions-boundary" {
			cmd.Flags().Func(field.Name, field.Usage, func(text string) error { return field.Set(&flags.role, text) })
		}
	}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		flags.dryRun = *dryRun
		return c.selftest(cmd, s, flags)
	})
}

func (c *cli) selftest(cmd *cobra.Command, s *setup.Setup, flags selftestFlags) error {
	options, err := s.ForSelftest()
	if err != nil {
		return err
	}
	options.Role = flags.role
	options.MeasuresKeys = flags.measureKeys
	test := selftest.Prepare(cmd.Context(), options, progressPrinter(cmd))
	if test.CanRun() && flags.dryRun {
		return c.showPreview(cmd, nil, slices.Concat(test.Leftovers, test.Changes)...)
	}
	if test.CanRun() {
		printSelftestPlan(stderrOf(cmd), test)
		if !flags.yes && !confirm(cmd, "\nRun the test?") {
			return errors.New("nothing was created or removed; answer yes, or pass --yes")
		}
		fmt.Fprintln(cmd.ErrOrStderr())
		runToTheEnd(cmd.Context(), test)
	}

	report := test.Report()
	report.Version = version()
	for _, warning := range report.Warnings {
		printWarning(cmd, warning)
	}
	if err := printResult(cmd, c.asJSON, report, printSelftestVerdict); err != nil {
		return err
	}
	return failureUnless(report.Passed)
}

// runToTheEnd lets the test clean up even if its terminal closes, or Ctrl-C also ends the program that reads its output.
func runToTheEnd(ctx context.Context, test *selftest.Test) {
	outlastsSignal.Store(true)
	signal.Ignore(syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup, the test goes on.
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	test.Run(ctx)
}

func printSelftestPlan(w io.Writer, test *selftest.Test) {
	printFields(w, field{"AWS caller", test.Caller})
	for _, note := range test.Notes {
		fmt.Fprintf(w, "\n%s\n", note)
	}
	if len(test.Leftovers) > 0 {
		fmt.Fprintln(w, "\nAn earlier test has left these, unless it is still running. They are removed first:")
	}
	for _, change := range test.Leftovers {
		printChange(w, change)
	}
	fmt.Fprintln(w, "\nThe test makes these, and removes them again:")
	for _, change := range test.Changes {
		printChange(w, change)
	}
}

func printSelftestVerdict(w io.Writer, report selftest.Report) {
	if report.Passed {
		fmt.Fprintln(w, "\nPassed: STS accepts the right token and no other, and all that the test made is gone.")
		return
	}
	fmt.Fprintf(w, "\nFailed at %s: see above. With -o json, the report has no account ID, and can go into a bug report.\n",
		report.FirstFailure())
}

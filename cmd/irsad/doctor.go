package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/doctor"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find the first broken link between a pod and its role",
		Long: "Walk the chain from the cluster to STS, and name the first broken link and its fix. It\n" +
			"changes nothing, prints no token, and works on set-ups that irsad did not make.",
		Example: `  irsad doctor --service-account shop/api
  irsad doctor --pod shop/api-5d9c7b-x2x4q
  irsad doctor --pod shop/api-5d9c7b-x2x4q --action s3:GetObject --resource arn:aws:s3:::photos/a.jpg
  kubectl -n shop exec POD -- cat TOKEN_FILE | irsad doctor --token-file - --role-arn ARN
  irsad doctor --issuer-url https://oidc.example.com`,
	}
	var flags setup.DoctorFlags
	cmd.Flags().StringVar(&flags.Pod, "pod", "", "examine the pod `NAMESPACE/NAME`")
	cmd.Flags().StringVar(&flags.Container, "container", "", "examine only the pod's container `NAME`")
	cmd.Flags().StringVar(&flags.Action, "action", "", "ask IAM's policy simulator whether the role may call `ACTION`, such as s3:GetObject")
	cmd.Flags().StringVar(&flags.Resource, "resource", "", "the `ARN` that --action is called on (default: *)")
	cmd.Flags().StringVar(&flags.TokenFile, "token-file", "", "examine the token in `FILE`, or - for stdin")

	c.fleetSupport[cmd] = fleetSupport{runsForAllMembers: true}
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		options, err := s.ForDoctor(flags)
		if err != nil {
			return err
		}
		report := doctor.Run(cmd.Context(), options, func(check doctor.Check) {
			if !c.asJSON {
				printCheck(stdoutOf(cmd), check)
			}
		})
		if err := printResult(cmd, c.asJSON, report, printDiagnosis); err != nil {
			return err
		}
		if _, failed := report.FirstFailure(); failed {
			return exitFailure
		}
		return cmd.Context().Err()
	})
}

func printCheck(w io.Writer, check doctor.Check) {
	const columns = "%-5s %-22s %s\n"
	fmt.Fprintf(w, columns, check.Status, check.ID, oneLine(check.Detail))
	if check.Fix != "" {
		fmt.Fprintf(w, columns, "", "  fix:", oneLine(check.Fix))
	}
}

// oneLine removes line ends, so that text from a remote server cannot forge a line of the report.
func oneLine(text string) string { return strings.ReplaceAll(text, "\n", " ") }

func printDiagnosis(w io.Writer, report doctor.Report) {
	first, failed := report.FirstFailure()
	switch {
	case failed:
		fmt.Fprintf(w, "\nThe first broken link is %s: %s\n\n  %s\n", first.ID, oneLine(first.Detail), oneLine(first.Fix))
	case report.IsProven() && report.HasDoubt():
		fmt.Fprintln(w, "\nNo check failed, and STS accepts the token. If a program still fails, see the warnings, and what was not checked.")
	case report.IsProven():
		fmt.Fprintln(w, "\nNo check failed, and STS accepts the token. If AWS denies a call, check it with --action and --resource.\n"+
			"If a program finds no credentials, it does not use the SDK's default chain, or never reads a renewed token.")
	default:
		fmt.Fprintln(w, "\nNo check failed, but no token was exchanged: see what was skipped.")
	}
}

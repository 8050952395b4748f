package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/internal/source"
)

// printResult writes a command's result to stdout, as JSON or through asText.
func printResult[T any](cmd *cobra.Command, asJSON bool, result T, asText func(io.Writer, T)) error {
	var text bytes.Buffer
	if asJSON {
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(result); err != nil {
			return err
		}
		_, err := io.WriteString(cmd.OutOrStdout(), shell.PrintableJSON(text.String()))
		return err
	}
	asText(&text, result)
	_, err := stdoutOf(cmd).Write(text.Bytes())
	return err
}

// A printableWriter escapes control characters, so that text from a remote server cannot send commands to the terminal.
// Colours are added after that.
type printableWriter struct{ io.Writer }

func (w printableWriter) Write(text []byte) (int, error) {
	printable := shell.Printable(string(text))
	if showsColour(w.Writer) {
		printable = colourStatuses(printable)
	}
	_, err := io.WriteString(w.Writer, printable)
	return len(text), err
}

func stdoutOf(cmd *cobra.Command) io.Writer { return printableWriter{cmd.OutOrStdout()} }

func stderrOf(cmd *cobra.Command) io.Writer { return printableWriter{cmd.ErrOrStderr()} }

// A field is a line of the form "Label: value".
type field struct{ label, value string }

// printFields aligns the values, and leaves out the fields that have none.
func printFields(w io.Writer, fields ...field) {
	for _, f := range fields {
		if f.value != "" {
			fmt.Fprintf(w, "%-13s%s\n", f.label+":", f.value)
		}
	}
}

func printIssuer(w io.Writer, result reconcile.Result) {
	printFields(w,
		field{"Issuer", result.IssuerURL},
		field{"Provider", result.ProviderARN},
		field{"Thumbprint", result.Thumbprint},
		field{"Cluster", describeCluster(result.Cluster)},
	)
	for _, account := range result.Accounts {
		printFields(w, field{"Provider", account.ProviderARN})
	}
	if result.CloudFront != nil {
		printFields(w, field{"CloudFront", result.CloudFront.ID}, field{"DNS record", result.CloudFront.DNSRecord})
	}
}

func describeCluster(cluster *source.ClusterStatus) string {
	switch {
	case cluster == nil:
		return ""
	case cluster.Context == "":
		return cluster.Server
	}
	return cluster.Context + " at " + cluster.Server
}

func printStep(w io.Writer, step plan.Step) {
	const columns = "%-8s %-10s "
	indent := "\n" + fmt.Sprintf(columns, "", "")
	fmt.Fprintf(w, columns+"%s\n", step.Status, step.Name, strings.ReplaceAll(step.Detail, "\n", indent))
}

// progressPrinter returns a callback that prints each step to stderr as it ends.
func progressPrinter(cmd *cobra.Command) func(plan.Step) {
	return func(step plan.Step) { printStep(stderrOf(cmd), step) }
}

func printWarnings(cmd *cobra.Command, warnings []plan.Warning) {
	for _, warning := range warnings {
		printWarning(cmd, warning.Text)
	}
}

func printWarning(cmd *cobra.Command, text string) { fmt.Fprintln(stderrOf(cmd), "Warning:", text) }

var actionSigns = map[plan.Action]string{plan.Create: "+", plan.Update: "~", plan.Delete: "-"}

func printChange(w io.Writer, change plan.Change) {
	fmt.Fprintf(w, "\n  %s %s %s\n", actionSigns[change.Action], change.Resource, change.Name)
	for _, detail := range change.Details {
		fmt.Fprintf(w, "      %s\n", detail)
	}
}

func countChanges(changes []plan.Change) string {
	switch n := len(changes); n {
	case 0:
		return "no changes"
	case 1:
		return "1 change"
	default:
		return fmt.Sprintf("%d changes", n)
	}
}

// printList prints nothing, not even the title, for an empty list.
func printList(w io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}

// printTable aligns columns. It escapes tabs and line ends, so that text from a role's policy cannot forge a cell or a row.
func printTable(w io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	escape := strings.NewReplacer("\n", `\n`, "\t", `\t`, "\v", `\v`, "\f", `\f`)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = escape.Replace(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // Writing to the buffer of printResult cannot fail.
}

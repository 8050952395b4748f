package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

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
	_, err := safe(cmd.OutOrStdout()).Write(text.Bytes())
	return err
}

// safeWriter keeps the escape codes of a remote answer off the terminal.
type safeWriter struct{ io.Writer }

func safe(w io.Writer) io.Writer { return safeWriter{w} }

func (w safeWriter) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, shell.Printable(string(text)))
	return len(text), err
}

type fact struct{ label, value string }

func printFacts(w io.Writer, facts ...fact) {
	for _, f := range facts {
		if f.value != "" {
			fmt.Fprintf(w, "%-13s%s\n", f.label+":", f.value)
		}
	}
}

func printIssuer(w io.Writer, result reconcile.Result) {
	printFacts(w, fact{"Issuer", result.IssuerURL}, fact{"Provider", result.ProviderARN}, fact{"Thumbprint", result.Thumbprint},
		fact{"Cluster", describeCluster(result.Cluster)})
	for _, other := range result.Accounts {
		printFacts(w, fact{"Provider", other.ProviderARN})
	}
	if result.CloudFront != nil {
		printFacts(w, fact{"CloudFront", result.CloudFront.ID}, fact{"DNS record", result.CloudFront.DNSRecord})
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

func printWarnings(cmd *cobra.Command, warnings []plan.Warning) {
	for _, warning := range warnings {
		fmt.Fprintln(safe(cmd.ErrOrStderr()), "Warning:", warning.Text)
	}
}

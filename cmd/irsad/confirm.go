package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

func addYesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask first")
}

// confirm asks a yes-or-no question. The end of input counts as no, and so does a signal.
func confirm(cmd *cobra.Command, question string) bool {
	fmt.Fprint(stderrOf(cmd), question+" [yes/no] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), 100)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "yes" || answer == "y"
	case <-cmd.Context().Done():
		return false
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/daemon"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/shell"
)

// outlastsSignal is set by a command that cleans up after a signal, which may take minutes.
var outlastsSignal atomic.Bool

// An exitCode is the error of a command that has already printed its outcome, so that nothing more is printed.
type exitCode int

const (
	exitFailure exitCode = 1
	exitChanges exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func failureUnless(succeeded bool) error {
	if succeeded {
		return nil
	}
	return exitFailure
}

// execute runs one command line and returns its exit status. It is the one place that prints a command's error.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var terminal screen
	rawStderr := stderr
	stdout = terminal.attach(stdout)
	stderr = terminal.attach(stderr)
	root := newRootCommand(stdout)
	root.SetArgs(escapeDashedKeyID(args))
	root.SetErr(stderr)

	// In a pipeline, the other programs write to the terminal too.
	if isOnScreen(stdout) && isOnScreen(stderr) && isTerminal(os.Stdin) && !startsDaemon(root, args) {
		defer terminal.showWaits(rawStderr)()
	}
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	cause := strings.TrimSpace(shell.Printable(plan.Message(config.RedactArgs(err, args))))
	fmt.Fprintln(stderr, "irsad:", cause)
	daemon.ReportFailure(cause)
	return int(exitFailure)
}

func startsDaemon(root *cobra.Command, args []string) bool {
	cmd, _, err := root.Find(args)
	return err == nil && (cmd.Name() == runCommandName || cmd.Name() == "webhook")
}

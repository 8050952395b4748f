// Command irsad gives any Kubernetes cluster IAM Roles for Service Accounts.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	_ "golang.org/x/crypto/x509roots/fallback" // for machines and images with no root certificates
	"k8s.io/klog/v2"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/daemon"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/shell"
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

const (
	exitFailure exitCode = 1
	exitChanges exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// stuckAfter ends a process that a signal cannot interrupt, as in reading a dead mount.
const stuckAfter = 15 * time.Second

func main() {
	klog.SetLogger(logr.Discard()) // client-go would repeat the errors that it returns
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		stop() // a second signal ends the process at once
		time.AfterFunc(stuckAfter, func() { os.Exit(int(exitFailure)) })
	})
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand(stdout)
	root.SetArgs(shieldKeyID(args))
	root.SetErr(stderr)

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

// Package subprocess runs the programs that print credentials: AWS's credential_process, and a kubeconfig's exec plugin.
//
// The SDKs' own runners cannot be used. client-go never stops a plugin, and AWS's SDK stops only the shell around a process
// and then waits for that shell's children. Both hold a lock meanwhile, so one hung program would block every later call.
//
// Start with [Command.Output].
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irsad/irsad/internal/bounded"
	"github.com/irsad/irsad/internal/plan"
)

// signInTimeout gives a person time to find a phone or to sign in with a browser.
const signInTimeout = 5 * time.Minute

var (
	// lifetime ends when irsad is about to exit. Each program that runs holds a read lock on running.
	lifetime, endLifetime = context.WithCancel(context.Background())
	running               sync.RWMutex
	runningCount          atomic.Int32
)

// StopAll kills the programs that are still running, and waits for them. Call it before irsad exits.
func StopAll() {
	endLifetime()
	running.Lock()
	defer running.Unlock()
}

// IsAnyRunning reports whether a program runs now, and so may be asking the user something.
func IsAnyRunning() bool { return runningCount.Load() > 0 }

// A Command is a program to run. It shares irsad's stderr, where it may prompt.
type Command struct {
	Path string
	Args []string
	// Env is added to irsad's own environment.
	Env        []string
	ReadsStdin bool
	// IsAttended is whether a person may be answering the program's prompts.
	IsAttended bool
}

// Output runs the program, and returns what it has printed. It kills a program that takes too long, and marks that error as transient.
// It takes no context, because callers share a run, and one that has stopped waiting may use the result at its next attempt.
func (c Command) Output() ([]byte, error) {
	timeout := bounded.CallTimeout
	if c.IsAttended {
		timeout = signInTimeout
	}
	running.RLock()
	defer running.RUnlock()
	runningCount.Add(1)
	defer runningCount.Add(-1)
	tooSlow := plan.Transient(fmt.Errorf("it did not finish within %s, so irsad stopped it", timeout))
	ctx, cancel := context.WithTimeoutCause(lifetime, timeout, tooSlow)
	defer cancel()
	return c.run(ctx)
}

func (c Command) run(ctx context.Context) ([]byte, error) {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Stderr = os.Stderr
	if c.ReadsStdin {
		cmd.Stdin = os.Stdin
	}
	cmd.WaitDelay = time.Second // The program may leave a child behind, such as a browser, that holds its stdout open.
	if !c.IsAttended {          // Only irsad's own process group may read from the terminal.
		killChildrenToo(cmd)
	}

	output, err := cmd.Output()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return output, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, err
}

package lab

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var (
	// racing has irsad built with the race detector.
	racing = os.Getenv("E2E_RACE") != ""
	// coverDir, if set, is where irsad leaves its coverage counters.
	coverDir = os.Getenv("E2E_COVERDIR")
)

// instruments returns what to add to the environment and the flags of irsad's build.
func instruments() (env, flags []string) {
	if racing {
		env, flags = []string{"CGO_ENABLED=1"}, []string{"-race"}
	}
	if coverDir != "" {
		flags = append(flags, "-cover", "-covermode=atomic")
	}
	return env, flags
}

func (l *Lab) instrumentsEnv() (env []string) {
	if racing {
		env = append(env, "GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(l.dir, "race"))
	}
	if coverDir != "" {
		env = append(env, "GOCOVERDIR="+coverDir)
	}
	return env
}

// Races returns the race detector's reports. They go to files, as no test reads all that a daemon prints.
func (l *Lab) Races() string {
	var reports strings.Builder
	for _, file := range must(filepath.Glob(filepath.Join(l.dir, "race.*"))) {
		reports.Write(must(os.ReadFile(file)))
	}
	return reports.String()
}

// flushCoverage lets irsad end in order, since a killed process writes no counters.
func (p *Process) flushCoverage() {
	if coverDir == "" || filepath.Base(p.cmd.Path) != "irsad" {
		return
	}
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.ended:
	case <-time.After(10 * time.Second):
	}
}

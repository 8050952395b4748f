package main

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// shownLines returns what a terminal shows after this output, in which a carriage return goes back to overwrite the line.
func shownLines(output string) string {
	var lines []string
	for line := range strings.SplitSeq(output, "\n") {
		var shown string
		for part := range strings.SplitSeq(line, "\r") {
			shown = part + shown[min(len(part), len(shown)):]
		}
		lines = append(lines, strings.TrimRight(shown, " "))
	}
	return strings.Join(lines, "\n")
}

func TestASilentCommandShowsHowLongItHasWaited(t *testing.T) {
	for name, test := range map[string]struct {
		before  string
		silence time.Duration
		want    string
	}{
		"a long wait":  {"ok\n", 65500 * time.Millisecond, "ok\nstill working, for 1m5s"},
		"a short wait": {"ok\n", 1500 * time.Millisecond, "ok\n"},
		"a question":   {"Go on? ", time.Minute, "Go on?"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var output strings.Builder
				var s screen
				stdout := screenWriter{&s, &output}
				stop := s.showWaits(&output)
				fmt.Fprint(stdout, test.before)
				<-time.After(test.silence) // The bubble's clock jumps.
				synctest.Wait()
				if got := shownLines(output.String()); got != test.want {
					t.Errorf("during the wait: want %q, got %q", test.want, got)
				}

				fmt.Fprintln(stdout, "done")
				<-time.After(time.Minute)
				stop()
				if got, want := shownLines(output.String()), test.before+"done\n"; got != want {
					t.Errorf("at the end: want %q, got %q", want, got)
				}
			})
		})
	}
}

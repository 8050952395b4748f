package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/irsad/irsad/internal/subprocess"
)

// silenceBeforeWaitLine is long enough that a command which makes steady progress never shows the line.
const silenceBeforeWaitLine = 2 * time.Second

// A screen is the terminal that stdout and stderr share. While a command is silent, its last line counts the seconds.
type screen struct {
	mu        sync.Mutex
	lastWrite time.Time
	// isPrompting is whether the last output left its line open, as a question does.
	isPrompting bool
	// eraseWaitLine is nil unless the line is shown.
	eraseWaitLine func()
}

// A screenWriter is stdout or stderr, where that leads to the screen.
type screenWriter struct {
	screen *screen
	stream io.Writer
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// attach returns stream itself, unless that is a terminal which can do more than print lines.
func (s *screen) attach(stream io.Writer) io.Writer {
	file, isFile := stream.(*os.File)
	if kind := os.Getenv("TERM"); !isFile || kind == "" || kind == "dumb" || !isTerminal(file) {
		return stream
	}
	return screenWriter{s, file}
}

func isOnScreen(w io.Writer) bool {
	_, is := w.(screenWriter)
	return is
}

func (w screenWriter) Write(text []byte) (int, error) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.erase()
	if len(text) > 0 {
		w.screen.lastWrite = time.Now()
		w.screen.isPrompting = text[len(text)-1] != '\n'
	}
	return w.stream.Write(text)
}

// showWaits draws the line on w each second, until stop is called.
func (s *screen) showWaits(w io.Writer) (stop func()) {
	s.lastWrite = time.Now()
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-time.After(time.Second):
				s.draw(w)
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.erase()
	}
}

func (s *screen) draw(w io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	silence := time.Since(s.lastWrite).Truncate(time.Second)
	// A credential plugin writes its own prompts to the terminal, which the line would overwrite.
	if silence < silenceBeforeWaitLine || s.isPrompting || subprocess.IsAnyRunning() {
		return
	}
	s.erase()
	line := fmt.Sprintf("still working, for %s", silence)
	fmt.Fprint(w, line, "\r")
	s.eraseWaitLine = func() { fmt.Fprint(w, "\r", strings.Repeat(" ", len(line)), "\r") }
}

func (s *screen) erase() {
	if s.eraseWaitLine != nil {
		s.eraseWaitLine()
		s.eraseWaitLine = nil
	}
}

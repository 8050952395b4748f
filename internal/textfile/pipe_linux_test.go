package textfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func newPipe(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPipeIsReadToItsEnd(t *testing.T) {
	path := newPipe(t)
	go func() { _ = os.WriteFile(path, []byte("key"), 0o600) }()
	if data, err := readPipe(path, time.Minute, time.Minute); string(data) != "key" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestPipeThatNeverEndsIsGivenUp(t *testing.T) {
	path := newPipe(t)
	if _, err := readPipe(path, time.Millisecond, time.Minute); !strings.Contains(fmt.Sprint(err), "nothing opened for writing") {
		t.Errorf("with no writer: %v", err)
	}
	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if _, err := readPipe(path, time.Minute, time.Millisecond); !strings.Contains(fmt.Sprint(err), "did not finish") {
		t.Errorf("with a silent writer: %v", err)
	}
}

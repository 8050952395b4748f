package textfile

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestPipeIsReadToItsEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() { _ = os.WriteFile(path, []byte("key"), 0o600) }()
	if data, err := Read(path); string(data) != "key" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
}

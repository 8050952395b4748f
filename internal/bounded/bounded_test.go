package bounded

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func bodyOf(size int) *Body { return NewBody(io.NopCloser(bytes.NewReader(make([]byte, size))), MiB) }

func TestBodyEndsAtItsLimit(t *testing.T) {
	if data, err := io.ReadAll(bodyOf(MiB)); err != nil || len(data) != MiB {
		t.Errorf("at the limit: got %d bytes, %v", len(data), err)
	}
	if data, err := io.ReadAll(bodyOf(MiB + 1)); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") || len(data) != MiB {
		t.Errorf("past the limit: got %d bytes, %v", len(data), err)
	}
}

func TestRenewedBodyGoesOn(t *testing.T) {
	body := bodyOf(3 * MiB)
	for range 3 {
		if _, err := io.ReadFull(body, make([]byte, MiB)); err != nil {
			t.Fatal(err)
		}
		body.Renew()
	}
}

func TestCheckFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, make([]byte, MiB), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"", file, dir, filepath.Join(dir, "absent"), os.DevNull} {
		if err := CheckFile(path, MiB); err != nil {
			t.Errorf("%q: %v", path, err)
		}
	}
	if CheckFile(file, MiB-1) == nil {
		t.Error("a file past the limit passed")
	}
}

package pki

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
)

func TestReloadKeepsTheLastGoodPair(t *testing.T) {
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	first := testkeys.Must(NewCA(time.Now()))
	second := testkeys.Must(NewCA(time.Now()))
	savedOnWindows := write(append([]byte("\ufeff"), bytes.ReplaceAll(first, []byte("\n"), []byte(" \r\n"))...))

	var serving Serving
	for i, step := range []struct {
		cert, key   string
		wantChanged bool
		wantErr     string
		wantServed  []byte
	}{
		{savedOnWindows, savedOnWindows, true, "", first},
		{write(first), write(first), false, "", first},
		{write(second), write(first), false, "not a pair", first},
		{write(append(second, first[:100]...)), write(second), false, "truncated", first},
		{write(nil), write(second), false, "no PEM block", first},
		{write(second), write(second), true, "", second},
	} {
		files := Files{Cert: step.cert, Key: step.key, Serving: &serving}
		changed, err := files.Reload(time.Now())
		if changed != step.wantChanged || (err == nil) != (step.wantErr == "") || err != nil && !strings.Contains(err.Error(), step.wantErr) {
			t.Errorf("step %d: got %t, %v", i, changed, err)
		}
		if want, _ := pem.Decode(step.wantServed); !bytes.Equal(serving.Current().Leaf.Raw, want.Bytes) {
			t.Errorf("step %d: serves the wrong certificate", i)
		}
	}
	if _, err := ReadCertificates(write(first)); err == nil || !strings.Contains(err.Error(), "block 2") {
		t.Errorf("a CA file with a private key: got %v", err)
	}
}

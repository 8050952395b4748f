package pki

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
)

func TestLeafIsRenewedUnderTheSameRoot(t *testing.T) {
	start := time.Now()
	ca := testkeys.Must(ParseCA(testkeys.Must(NewCA(start))))
	roots := x509.NewCertPool()
	roots.AddCert(ca.Certificate)

	var serving Serving
	if _, err := serving.GetCertificate(nil); err == nil {
		t.Error("there is a certificate before the first renewal")
	}
	leaves := map[string]bool{}
	for day := range 3650 {
		now := start.Add(time.Duration(day) * 24 * time.Hour)
		if err := serving.Renew(ca, now, "oidc.example.com"); err != nil {
			t.Fatal(err)
		}
		current := serving.Current()
		if _, err := current.Leaf.Verify(x509.VerifyOptions{DNSName: "oidc.example.com", Roots: roots, CurrentTime: now.Add(29 * 24 * time.Hour)}); err != nil {
			t.Fatalf("on day %d, the leaf has under 29 days left: %v", day, err)
		}
		if len(current.Certificate) != 2 || !bytes.Equal(current.Certificate[1], ca.Certificate.Raw) {
			t.Fatalf("on day %d, the chain does not end in the root", day)
		}
		leaves[string(current.Leaf.Raw)] = true
	}
	if len(leaves) != 61 {
		t.Errorf("ten years took %d leaves, want one each 60 days", len(leaves))
	}
}

func TestReloadKeepsTheLastGoodPair(t *testing.T) {
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	first, second := testkeys.Must(NewCA(time.Now())), testkeys.Must(NewCA(time.Now()))
	asSaved := write(append([]byte("\ufeff"), bytes.ReplaceAll(first, []byte("\n"), []byte(" \r\n"))...))

	var serving Serving
	for i, step := range []struct {
		cert, key string
		changed   bool
		fails     string
		serves    []byte
	}{
		{asSaved, asSaved, true, "", first},
		{write(first), write(first), false, "", first},
		{write(second), write(first), false, "not a pair", first},
		{write(append(second, first[:100]...)), write(second), false, "truncated", first},
		{write(nil), write(second), false, "no PEM block", first},
		{write(second), write(second), true, "", second},
	} {
		files := Files{Cert: step.cert, Key: step.key, Serving: &serving}
		changed, err := files.Reload(time.Now())
		if changed != step.changed || (err == nil) != (step.fails == "") || err != nil && !strings.Contains(err.Error(), step.fails) {
			t.Errorf("step %d: got %t, %v", i, changed, err)
		}
		if want, _ := pem.Decode(step.serves); !bytes.Equal(serving.Current().Leaf.Raw, want.Bytes) {
			t.Errorf("step %d: serves the wrong certificate", i)
		}
	}
	if _, err := ReadCertificates(write(first)); err == nil || !strings.Contains(err.Error(), "block 2") {
		t.Errorf("a CA file with a private key: got %v", err)
	}
}

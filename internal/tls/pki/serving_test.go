package pki

import (
	"bytes"
	"crypto/x509"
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
		in29Days := x509.VerifyOptions{DNSName: "oidc.example.com", Roots: roots, CurrentTime: now.Add(29 * 24 * time.Hour)}
		if _, err := current.Leaf.Verify(in29Days); err != nil {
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

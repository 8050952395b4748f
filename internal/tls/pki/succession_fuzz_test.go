package pki

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
)

func FuzzSuccession(f *testing.F) {
	f.Add(slices.Concat(testkeys.Must(NewCA(time.Now())), testkeys.Must(NewCA(time.Now()))))
	f.Fuzz(func(t *testing.T, data []byte) {
		succession, err := ParseSuccession(data)
		if err != nil {
			return
		}
		if again, err := ParseSuccession(succession.Encode()); err != nil || !bytes.Equal(again.Encode(), succession.Encode()) {
			t.Fatalf("it does not read back: %v", err)
		}
		for _, ca := range succession {
			if public := ca.CertificatePEM(); bytes.Count(public, []byte("-----BEGIN")) != 1 || len(ParseBundle(public)) != 1 || !ca.Certificate.IsCA {
				t.Fatalf("caBundle would get %s", public)
			}
		}
	})
}

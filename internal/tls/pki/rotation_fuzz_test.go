package pki

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
)

func FuzzCAList(f *testing.F) {
	f.Add(slices.Concat(testkeys.Must(NewCA(time.Now())), testkeys.Must(NewCA(time.Now()))))
	f.Fuzz(func(t *testing.T, data []byte) {
		cas, err := ParseCAList(data)
		if err != nil {
			return
		}
		if again, err := ParseCAList(cas.Encode()); err != nil || !bytes.Equal(again.Encode(), cas.Encode()) {
			t.Fatalf("the encoded list does not parse to the same CAs: %v", err)
		}
		for _, ca := range cas {
			public := ca.CertificatePEM()
			if bytes.Count(public, []byte("-----BEGIN")) != 1 || len(ParseBundle(public)) != 1 || !ca.Certificate.IsCA {
				t.Fatalf("caBundle would get %s", public)
			}
		}
	})
}

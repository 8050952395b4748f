package ledger

import (
	"bytes"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{v1, v2, v3, v4} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode(data, written)
		if err != nil {
			return
		}
		encoded, err := first.Encode()
		if err != nil {
			t.Fatalf("it cannot be written again: %v", err)
		}
		second, err := Decode(encoded, written)
		if err != nil {
			t.Fatalf("%s %v", encoded, err)
		}
		stored := testkeys.Must(second.StoredJWKS())
		isSameJWKS := bytes.Equal(stored, testkeys.Must(first.StoredJWKS()))
		if !isSameJWKS || len(second.Revoked) != len(first.Revoked) || first.SerialOf(stored) != first.Serial {
			t.Fatalf("a rewrite changed the keys or the serial:\n%s", encoded)
		}
	})
}

func FuzzSeal(f *testing.F) {
	l := testkeys.Must(Decode([]byte(v3), written))
	own := testkeys.Must(l.StoredJWKS())
	f.Add(own)
	f.Fuzz(func(t *testing.T, stored []byte) {
		isOwn := bytes.Equal(stored, own) || bytes.Equal(stored, own[:len(own)-1])
		if isOwn != (l.SerialOf(stored) != 0) || l.isBehindJWKS(stored) {
			t.Fatalf("its serial is %d", l.SerialOf(stored))
		}
	})
}

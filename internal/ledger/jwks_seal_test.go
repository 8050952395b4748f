package ledger

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

func TestStoredJWKSOfEachVersionKeepsItsBytes(t *testing.T) {
	for stored, want := range map[string]string{
		v1: "c6cfbacc25888912ab00897b8366348787623648645dcf4298510410e9400a35",
		v2: "749c11fbd648d69eaa573bcbac7aa4133314a331afaf290fc739a0220c44f201",
	} {
		l := testkeys.Must(Decode([]byte(stored), written))
		jwks := testkeys.Must(l.StoredJWKS())
		if got := fmt.Sprintf("%x", sha256.Sum256(jwks)); got != want {
			t.Errorf("got the digest %s, want %s", got, want)
		}
	}
}

func TestOnlyTheLedgersOwnJWKSHasASerial(t *testing.T) {
	l := testkeys.Must(Decode([]byte(v2), written))
	sealed := testkeys.Must(l.StoredJWKS())
	if got := l.SerialOf(sealed); got != 7 {
		t.Errorf("got the serial %d", got)
	}
	other := l
	other.ID = "another"
	raised := bytes.Clone(sealed)
	raised[len(raised)-2-fieldLength] = '\t'
	for name, document := range map[string][]byte{
		"none":             nil,
		"another ledger's": testkeys.Must(other.StoredJWKS()),
		"another key":      bytes.Replace(sealed, []byte("AQAB"), []byte("AQAC"), 1),
		"a higher serial":  raised,
	} {
		if got := l.SerialOf(document); got != 0 {
			t.Errorf("%s: got the serial %d", name, got)
		}
	}
}

func TestStoredJWKSDiffersWhenASetReturns(t *testing.T) {
	h := newHistory(fromFiles(keyA))
	first := testkeys.Must(h.StoredJWKS())
	if !bytes.Equal(first, testkeys.Must(h.after(time.Hour, fromFiles(keyA)).StoredJWKS())) {
		t.Error("the JWKS changed though the set did not")
	}
	h.after(0, fromFiles(keyA, keyB)).after(0, fromFiles(keyA)).after(25*time.Hour, fromFiles(keyA)).after(time.Hour, fromFiles(keyA))
	again := testkeys.Must(h.StoredJWKS())
	if bytes.Equal(first, again) || !bytes.Equal(bytes.TrimSpace(again), bytes.TrimSpace(issuer.JWKS(set(keyA)))) {
		t.Errorf("want the same JSON with other white space after it, got %q and %q", first, again)
	}
}

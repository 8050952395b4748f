package ledger

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

// v1 uses every field of version 1. It must open, whole, in every release.
var v1 = string(testkeys.Must(os.ReadFile("testdata/v1.json")))

func TestVersion1SurvivesARewrite(t *testing.T) {
	l := testkeys.Must(Decode([]byte(v1), time.Date(2026, 2, 2, 1, 0, 0, 0, time.UTC)))
	first, second := testkeys.Must(l.Encode()), testkeys.Must(l.Encode())
	if bytes.Equal(first, second) {
		t.Error("two writes have the same bytes, and so the same ETag")
	}
	got := regexp.MustCompile(`"nonce": "\w+"`).ReplaceAllString(string(first), `"nonce": "NONCE"`)
	if diff := cmp.Diff(strings.Replace(v1, "this-write", "2026-02-02T01:00:00Z", 1), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDamageIsToldFromANewerVersion(t *testing.T) {
	for name, text := range map[string]string{
		"empty":            "",
		"cut short":        v1[:len(v1)-3],
		"another document": "{}",
		"an unknown field": strings.Replace(v1, `"nonce"`, `"extra"`, 1),
		"no revocations":   regexp.MustCompile(`(?s)"revoked": \[.*?\],`).ReplaceAllString(v1, ""),
		"a bad time":       strings.Replace(v1, "this-write", "soon", 1),
		"a bad key":        strings.Replace(v1, `"e": "AQAB"`, `"e": ""`, 1),
		"no key":           regexp.MustCompile(`(?s)"jwk": \{.*?\},`).ReplaceAllString(v1, ""),
	} {
		if _, err := Decode([]byte(text), time.Now()); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := Decode([]byte(`{"version": 2, "keys": {}}`), time.Now()); err == nil || errors.Is(err, ErrDamaged) {
		t.Errorf("version 2: got %v", err)
	}
}

func TestStoredJWKSDiffersWhenASetReturns(t *testing.T) {
	h := newHistory(fromFiles(a))
	first := testkeys.Must(h.StoredJWKS())
	if !bytes.Equal(first, testkeys.Must(h.after(time.Hour, fromFiles(a)).StoredJWKS())) {
		t.Error("the JWKS changed though the set did not")
	}
	h.after(0, fromFiles(a, b)).after(0, fromFiles(a)).after(25*time.Hour, fromFiles(a)).after(time.Hour, fromFiles(a))
	again := testkeys.Must(h.StoredJWKS())
	if bytes.Equal(first, again) || !bytes.Equal(bytes.TrimSpace(again), bytes.TrimSpace(issuer.JWKS(set(a)))) {
		t.Errorf("want the same JSON with other white space after it, got %q and %q", first, again)
	}
}

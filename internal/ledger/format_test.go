package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

// These use every field of their version. They must open, whole, in every release.
var (
	v1 = string(testkeys.Must(os.ReadFile("testdata/v1.json")))
	v2 = string(testkeys.Must(os.ReadFile("testdata/v2.json")))
	v3 = string(testkeys.Must(os.ReadFile("testdata/v3.json")))

	written = time.Date(2026, 2, 2, 1, 0, 0, 0, time.UTC)
)

func TestEachVersionSurvivesARewrite(t *testing.T) {
	upgraded := strings.NewReplacer(
		`"version": 1`, `"version": 2`,
		`"epoch": "EPOCH",`, `"epoch": "EPOCH",`+"\n"+`  "serial": 0,`,
		`"at": "2026-01-01T00:00:05Z"`, `"at": "2026-01-01T00:00:05Z",`+"\n"+`      "missing_since": null,`+"\n"+`      "last_call": null`,
		`"destroyed"`, `"rotation": null,`+"\n"+`  "destroyed"`,
	).Replace(v1)
	to3 := strings.NewReplacer(`"version": 2`, `"version": 3`, `"destroyed"`, `"hosting": {
    "way": "",
    "adopted": false,
    "distribution": "",
    "unblocked": []
  },
  "account_roles": [],
  "member": {
    "uid": "",
    "identities": []
  },
  "withdrawn": null,
  "destroyed"`).Replace
	for stored, want := range map[string]string{v1: to3(upgraded), v2: to3(v2), v3: v3} {
		l := testkeys.Must(Decode([]byte(stored), written))
		first, second := testkeys.Must(l.Encode()), testkeys.Must(l.Encode())
		if bytes.Equal(first, second) {
			t.Error("two writes have the same bytes, and so the same ETag")
		}
		got := regexp.MustCompile(`"nonce": "\w+"`).ReplaceAllString(string(first), `"nonce": "NONCE"`)
		if diff := cmp.Diff(strings.ReplaceAll(want, "this-write", "2026-02-02T01:00:00Z"), got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestStoredJWKSOfEachVersionKeepsItsBytes(t *testing.T) {
	for stored, want := range map[string]string{v1: "c6cfbacc25888912ab00897b8366348787623648645dcf4298510410e9400a35", v2: "749c11fbd648d69eaa573bcbac7aa4133314a331afaf290fc739a0220c44f201"} {
		if got := fmt.Sprintf("%x", sha256.Sum256(testkeys.Must(testkeys.Must(Decode([]byte(stored), written)).StoredJWKS()))); got != want {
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
	raised[len(raised)-2-wordLength] = '\t'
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

func TestDamageIsToldFromANewerVersion(t *testing.T) {
	for name, text := range map[string]string{
		"empty":            "",
		"cut short":        v1[:len(v1)-3],
		"another document": "{}",
		"an unknown field": strings.Replace(v1, `"nonce"`, `"extra"`, 1),
		"no revocations":   regexp.MustCompile(`(?s)"revoked": \[.*?\],`).ReplaceAllString(v1, ""),
		"a bad time":       strings.Replace(v1, "this-write", "soon", 1),
		"a bad key":        strings.Replace(v1, `"e": "AQAB"`, `"e": ""`, 1),
		"a huge serial":    strings.Replace(v2, `"serial": 7`, `"serial": 18446744073709551615`, 1),
		"half a rotation":  regexp.MustCompile(`(?s)"retiring": \[.*?\],`).ReplaceAllString(v2, ""),
		"an unknown way":   strings.Replace(v3, "cloudfront", "pigeon", 1),
		"no accounts":      regexp.MustCompile(`(?s)"account_roles": \[.*?\],`).ReplaceAllString(v3, ""),
		"no key":           regexp.MustCompile(`(?s)"jwk": \{.*?\},`).ReplaceAllString(v1, ""),
	} {
		if _, err := Decode([]byte(text), time.Now()); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := Decode([]byte(`{"version": 4, "keys": {}}`), time.Now()); err == nil || errors.Is(err, ErrDamaged) {
		t.Errorf("version 4: got %v", err)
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

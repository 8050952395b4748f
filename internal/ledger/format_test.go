package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

// These use every field of their version. They must open, whole, in every release.
var (
	v1 = string(testkeys.Must(os.ReadFile("testdata/v1.json")))
	v2 = string(testkeys.Must(os.ReadFile("testdata/v2.json")))
	v3 = string(testkeys.Must(os.ReadFile("testdata/v3.json")))
	v4 = string(testkeys.Must(os.ReadFile("testdata/v4.json")))

	written = time.Date(2026, 2, 2, 1, 0, 0, 0, time.UTC)
)

var nonce = regexp.MustCompile(`"nonce": "\w+"`)

// rewritten returns a stored ledger as it was, and as it is written again, with what must differ evened out.
func rewritten(t *testing.T, stored string) (before, after string) {
	t.Helper()
	l := testkeys.Must(Decode([]byte(stored), written))
	first, second := testkeys.Must(l.Encode()), testkeys.Must(l.Encode())
	if bytes.Equal(first, second) {
		t.Error("two writes have the same bytes, and so the same ETag")
	}
	before = regexp.MustCompile(`"version": \d`).ReplaceAllString(stored, `"version": 4`)
	return strings.ReplaceAll(before, "this-write", "2026-02-02T01:00:00Z"), nonce.ReplaceAllString(string(first), `"nonce": "NONCE"`)
}

// valuesIn lists all but the zero values in a document, each with its path.
func valuesIn(document string) (values []string) {
	decoder := jsontext.NewDecoder(strings.NewReader(document))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return values
		}
		text := token.String()
		kind, count := decoder.StackIndex(decoder.StackDepth())
		isName := kind == '{' && count%2 == 1
		if !isName && !slices.Contains([]string{"", "0", "0s", "false", "null", "{", "}", "[", "]"}, text) {
			values = append(values, string(decoder.StackPointer())+" = "+text)
		}
	}
}

func TestEachVersionSurvivesARewrite(t *testing.T) {
	for _, stored := range []string{v1, v2, v3, v4} {
		before, after := rewritten(t, stored)
		if diff := cmp.Diff(valuesIn(before), valuesIn(after)); diff != "" || len(valuesIn(before)) < 20 {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	if diff := cmp.Diff(rewritten(t, v4)); diff != "" {
		t.Errorf("v4.json must have every member (-want +got):\n%s", diff)
	}
}

func TestEveryObjectKeepsMembersThatItDoesNotKnow(t *testing.T) {
	// A JWK is made anew from its key, and each other object gets a member here.
	later := regexp.MustCompile(`(?m)(^|[^k]": |^ +)\{$`).ReplaceAllString(v4, `$0"later": [1],`)
	before, after := rewritten(t, later)
	if diff := cmp.Diff(slices.Sorted(slices.Values(valuesIn(before))), slices.Sorted(slices.Values(valuesIn(after)))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := strings.Count(after, `"later"`); got < 15 {
		t.Errorf("only %d objects were tried", got)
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
	if l, err := Decode([]byte(`{"version": 5, "keys": {}}`), time.Now()); !errors.Is(err, ErrLaterFormat) || l.ID != "" {
		t.Errorf("a version 5 that cannot be followed: got %v", err)
	}
	if l, err := Decode([]byte(strings.Replace(v4, `"version": 4`, `"version": 5`, 1)), time.Now()); !errors.Is(err, ErrLaterFormat) || len(l.Revoked) == 0 {
		t.Errorf("a version 5 that can be followed: got %v, with the revocations %v", err, l.Revoked)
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

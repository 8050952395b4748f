package ledger

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/irsad/irsad/internal/testkeys"
)

// These ledgers use every field of their version. Every release must read them without losing any.
var (
	v1 = string(testkeys.Must(os.ReadFile("testdata/v1.json")))
	v2 = string(testkeys.Must(os.ReadFile("testdata/v2.json")))
	v3 = string(testkeys.Must(os.ReadFile("testdata/v3.json")))
	v4 = string(testkeys.Must(os.ReadFile("testdata/v4.json")))

	written = time.Date(2026, 2, 2, 1, 0, 0, 0, time.UTC)
)

var nonce = regexp.MustCompile(`"nonce": "\w+"`)

// rewritten returns a stored ledger as it was, and as it is written again, with the version, the nonce and "this-write" made equal.
func rewritten(t *testing.T, stored string) (before, after string) {
	t.Helper()
	l := testkeys.Must(Decode([]byte(stored), written))
	first, second := testkeys.Must(l.Encode()), testkeys.Must(l.Encode())
	if bytes.Equal(first, second) {
		t.Error("two writes have the same bytes, and so the same ETag")
	}
	before = regexp.MustCompile(`"version": \d`).ReplaceAllString(stored, `"version": 4`)
	before = strings.ReplaceAll(before, "this-write", "2026-02-02T01:00:00Z")
	return before, nonce.ReplaceAllString(string(first), `"nonce": "NONCE"`)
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
	// This adds a member to every object except the JWKs, which are encoded afresh from their keys.
	later := regexp.MustCompile(`(?m)(^|[^k]": |^ +)\{$`).ReplaceAllString(v4, `$0"later": [1],`)
	before, after := rewritten(t, later)
	if diff := cmp.Diff(slices.Sorted(slices.Values(valuesIn(before))), slices.Sorted(slices.Values(valuesIn(after)))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := strings.Count(after, `"later"`); got < 15 {
		t.Errorf("only %d objects were tried", got)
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
	v5 := strings.Replace(v4, `"version": 4`, `"version": 5`, 1)
	if l, err := Decode([]byte(v5), time.Now()); !errors.Is(err, ErrLaterFormat) || len(l.Revoked) == 0 {
		t.Errorf("a version 5 that can be followed: got %v, with the revocations %v", err, l.Revoked)
	}
}

package iam

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCompare(t *testing.T) {
	list := strings.Fields
	ours := func(thumbprints string) State {
		return State{Exists: true, Ours: true, ClientIDs: list("other sts"), Thumbprints: list(thumbprints)}
	}
	theirs := State{Exists: true, ClientIDs: list("sts"), Thumbprints: list("a")}
	want := Want{Audiences: list("sts"), Thumbprints: list("new"), Own: list("gone c d")}
	optional, adopt := want, want
	optional.ThumbprintsOptional = true
	adopt.Adopt = true

	for name, c := range map[string]struct {
		state State
		want  Want
		diff  Diff
		fails string
	}{
		"absent": {
			State{}, want, Diff{Create: true, AddClientIDs: list("sts"), AddThumbprints: list("new"), thumbprints: list("new")}, "",
		},
		"has more than wanted": {ours("a new"), want, Diff{thumbprints: list("a new")}, ""},
		"a new CA":             {ours("a c"), want, Diff{AddThumbprints: list("new"), thumbprints: list("a c new")}, ""},
		"full: the oldest own goes": {
			ours("a b d c e"), want, Diff{AddThumbprints: list("new"), RemoveThumbprints: list("c"), thumbprints: list("a b d e new")}, "",
		},
		"full of others'":          {ours("v w x y z"), want, Diff{}, "no room"},
		"full, on a public host":   {ours("v w x y z"), optional, Diff{thumbprints: list("v w x y z")}, ""},
		"theirs, on a public host": {theirs, optional, Diff{}, ""},
		"theirs, lacking the CA":   {theirs, want, Diff{}, "lacks the thumbprint new"},
		"theirs, lacking audience": {theirs, Want{Audiences: list("sts x")}, Diff{}, "lacks the audience x"},
		"theirs, adopted":          {theirs, adopt, Diff{Adopt: true, AddThumbprints: list("new"), thumbprints: list("a new")}, ""},
	} {
		got, err := Compare(c.state, c.want)
		if diff := cmp.Diff(c.diff, got, cmp.AllowUnexported(Diff{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if (err == nil) != (c.fails == "") || err != nil && !strings.Contains(err.Error(), c.fails) {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}

package config

import (
	"slices"
	"strings"
	"testing"
)

func TestKeyThatChoosesAPlaceNeedsAValue(t *testing.T) {
	for file, says := range map[string]string{
		"bucket: b-1\nprefix:\n":            "irsad.yaml: line 2: prefix has no value, which would put the issuer at the bucket's root",
		"bucket: b-1\nprefix: #prod\n":      "line 2: prefix has no value",
		"interval: &x ~\nprefix: *x\n":      "line 2: prefix has no value",
		"bucket: b-1\nissuer-url: null":     "line 2: issuer-url has no value",
		"state:\nbucket: b-1":               "line 1: state has no value",
		"context:":                          "line 1: context has no value",
		"key:\n#  - /etc/kubernetes/sa.pub": "line 1: key has no value",
	} {
		_, err := userInput{file: file}.load(t)
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: want an error with %q, got %v", file, says, err)
		}
	}
}

func TestKeyWithNoValueIsAcceptedWhereItChoosesNothing(t *testing.T) {
	for in, prefix := range map[userInput]string{
		{file: "bucket: b-1\nprefix: \"\""}:                      "",
		{file: "bucket: b-1\ninterval:\naccount-role:"}:          "",
		{file: "bucket: b-1\nprefix:", flags: "--prefix prod"}:   "prod",
		{file: "bucket: b-1\nprefix:", env: "IRSAD_PREFIX=prod"}: "prod",
	} {
		got, err := in.load(t)
		if err != nil || got.Prefix != prefix {
			t.Errorf("%+v: got the prefix %q, %v", in, got.Prefix, err)
		}
	}
}

func TestPlaceKeysAreSettings(t *testing.T) {
	for _, name := range placeKeys {
		if !slices.ContainsFunc(new(Config).settings(), func(s setting) bool { return s.name == name }) {
			t.Errorf("there is no setting %s", name)
		}
	}
}

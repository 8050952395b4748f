package doctor

import (
	"errors"
	"testing"
)

func TestRefusalHasNeitherTheTokenNorAdvice(t *testing.T) {
	for text, want := range map[string]string{
		"refused (bad token eyJ.e30.c2ln); run doctor": "refused (bad token TOKEN)",
		"connection refused":                           "connection refused",
	} {
		if got := describeRefusal(errors.New(text), "eyJ.e30.c2ln"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

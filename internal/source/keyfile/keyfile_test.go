package keyfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/irsad/irsad/internal/source/keyfile"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

func TestEachReadShowsTheFileAsItIsNow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sa.pub")
	file := keyfile.New(path)
	if _, err := file.Read(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the error for a missing file is %v, want fs.ErrNotExist", err)
	}

	first := testkeys.Set(testkeys.New())
	second := testkeys.Set(testkeys.New())
	for _, version := range []struct {
		name    string
		content []byte
		// want is empty if the read must fail.
		want keys.Set
	}{
		{"a key", issuer.JWKS(first), first},
		{"the same key", issuer.JWKS(first), first},
		{"another key", issuer.JWKS(second), second},
		{"half a key", issuer.JWKS(second)[:40], keys.Set{}},
		{"nothing", nil, keys.Set{}},
		{"the first key again", issuer.JWKS(first), first},
	} {
		if err := os.WriteFile(path, version.content, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := file.Read()
		if !got.Equal(version.want) || (err != nil) != (version.want.Len() == 0) {
			t.Errorf("%s: got the keys %s and the error %v, want %s", version.name, got, err, version.want)
		}
	}
}

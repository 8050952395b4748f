// Package keygen creates a service-account key pair for a cluster that does not exist yet. Start with [Generate].
package keygen

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/keys"
)

// A Pair says where a new key was written.
type Pair struct {
	ID          string `json:"kid"`
	PrivateFile string `json:"private_key_file"`
	PublicFile  string `json:"public_key_file"`
}

// Generate writes sa.key and sa.pub into dir, as kubeadm would: RSA, which
// every installer and verifier takes. It never replaces a file.
func Generate(dir string) (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Pair{}, err
	}
	publicDER, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return Pair{}, err
	}
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicDER})
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	set, err := keys.Parse(public)
	if err != nil {
		return Pair{}, err
	}

	pair := pairIn(dir)
	pair.ID = set.Keys()[0].ID()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Pair{}, err
	}
	if err := create(pair.PrivateFile, private, 0o600); err != nil {
		return Pair{}, err
	}
	if err := create(pair.PublicFile, public, 0o644); err != nil {
		return Pair{}, errors.Join(err, os.Remove(pair.PrivateFile))
	}
	return pair, nil
}

func pairIn(dir string) Pair {
	return Pair{PrivateFile: filepath.Join(dir, "sa.key"), PublicFile: filepath.Join(dir, "sa.pub")}
}

// Plan returns the files that Generate would create, or its refusal to replace one.
func Plan(dir string) (changes []plan.Change, err error) {
	pair := pairIn(dir)
	for _, path := range []string{pair.PrivateFile, pair.PublicFile} {
		if _, err := os.Lstat(path); err == nil {
			return nil, existsError(path)
		}
		changes = append(changes, plan.Change{Action: plan.Create, Resource: "file", Name: path})
	}
	return changes, nil
}

func existsError(path string) error {
	return fmt.Errorf("%s exists, and a cluster may depend on it; choose another --dir", path)
}

func create(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return existsError(path)
	}
	if err != nil {
		return err
	}
	_, writeErr := file.Write(data)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

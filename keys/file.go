package keys

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/irsad/irsad/internal/textfile"
)

// serviceAccountFiles are the names that installers give the key, public ones first.
var serviceAccountFiles = []string{
	"sa.pub", "service-account.pub", "service.key", "serviceaccount.key",
	"kube-service-account-token-key.pem", "sa.key", "service-account.key",
}

// ReadFile parses a key file of at most 1 MiB, as [Parse] does. Its errors name
// the file, and match fs.ErrNotExist when it is missing.
func ReadFile(path string) (Set, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Set{}, folderError(path)
	}
	data, err := textfile.Read(path)
	if err != nil {
		return Set{}, fmt.Errorf("key file %s: %w", path, err)
	}
	set, err := Parse(data)
	if err != nil {
		return Set{}, fmt.Errorf("key file %s: %w", path, err)
	}
	return set, nil
}

func folderError(folder string) error {
	fix := "name the one file that kube-apiserver has as --service-account-key-file, such as sa.pub"
	if file := serviceAccountFileIn(folder); file != "" {
		fix = "name the service-account key in it: " + file
	}
	return fmt.Errorf("key file %s: is a folder, which irsad does not read, because the holder of any key in it could assume every role; %s",
		folder, fix)
}

func serviceAccountFileIn(folder string) string {
	for _, below := range []string{"", "pki", "tls", "ssl", "certs"} {
		for _, name := range serviceAccountFiles {
			path := filepath.Join(folder, below, name)
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
	}
	return ""
}

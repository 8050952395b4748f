package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// keyOrToken matches PEM, PEM in base64, and a JWT.
const keyOrToken = `-----BEGIN|LS0tLS1CRUdJ|eyJ[\w-]{8,}\.eyJ`

var (
	pastedSecret = regexp.MustCompile(keyOrToken)
	// fileContent also matches several lines, JSON, and JSON or a key's DER in base64.
	fileContent = regexp.MustCompile(keyOrToken + `|\S\s*\n\s*\S|^\s*(\{\s*"|eyJ[\w+/]{40}|M[HI][\w+/]{60})`)
	// urlPassword allows a slash in the password, but does not take a port and a path for a password.
	urlPassword = regexp.MustCompile(`://[^/@:]*:\d*([^\d/@][^@]*)?@`)

	errFileContent = errors.New("holds the content of a file, which is not shown as it may be secret; " +
		"put that in a file, and give the file's path")
)

// RefuseFileContent keeps a key that was pasted in place of a path out of error messages.
func RefuseFileContent(origin, text string) error {
	if fileContent.MatchString(text) {
		return fmt.Errorf("%s: %w", origin, errFileContent)
	}
	return nil
}

// checkSafeToPrint refuses a value that no message or printed command could safely repeat.
func (in input) checkSafeToPrint() error {
	if err := RefuseFileContent(in.origin, in.text); err != nil {
		return err
	}
	if urlPassword.MatchString(in.text) {
		return fmt.Errorf("%s: has a user name and password, and so is not shown; remove them from the URL", in.origin)
	}
	if strings.ContainsFunc(strings.TrimSpace(in.text), unicode.IsControl) {
		return fmt.Errorf(`%s: %.300q has a tab or another control character; remove it, and in YAML put a \ in single quotes`,
			in.origin, in.text)
	}
	return nil
}

// RedactArgs replaces an error that quotes a key or token from the command line, as errors about flags and paths do.
func RedactArgs(err error, args []string) error {
	if errors.Is(err, errFileContent) {
		return err
	}
	for i, arg := range args {
		secretStart := pastedSecret.FindString(arg)
		if secretStart != "" && strings.Contains(err.Error(), secretStart) {
			return fmt.Errorf("argument %d %w", i+1, errFileContent)
		}
	}
	return err
}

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
	urlPassword = regexp.MustCompile(`://[^/@:]*:\d*([^\d/@][^@]*)?@`) // a password may have a slash, but a port is none

	errFileContent = errors.New("holds the content of a file, which is not shown as it may be secret; put that in a file, and give the file's path")
)

// RefuseFileContent keeps a key that was pasted in place of a path out of error messages.
func RefuseFileContent(origin, text string) error {
	if fileContent.MatchString(text) {
		return fmt.Errorf("%s: %w", origin, errFileContent)
	}
	return nil
}

// checkShowable refuses what no message or printed command could repeat as it is.
func (in input) checkShowable() error {
	switch err := RefuseFileContent(in.origin, in.text); {
	case err != nil:
		return err
	case urlPassword.MatchString(in.text):
		return fmt.Errorf("%s: has a user name and password, and so is not shown; remove them from the URL", in.origin)
	case strings.ContainsFunc(strings.TrimSpace(in.text), unicode.IsControl):
		return fmt.Errorf(`%s: %.300q has a tab or another control character; remove it, and in YAML put a \ in single quotes`, in.origin, in.text)
	}
	return nil
}

// Conceal replaces an error that would repeat a key or token from the command line, as those of flags and paths do.
func Conceal(err error, args []string) error {
	for i, arg := range args {
		if sign := pastedSecret.FindString(arg); sign != "" && !errors.Is(err, errFileContent) && strings.Contains(err.Error(), sign) {
			return fmt.Errorf("argument %d %w", i+1, errFileContent)
		}
	}
	return err
}

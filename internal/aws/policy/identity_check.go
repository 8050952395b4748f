package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var validSid = regexp.MustCompile(`^[A-Za-z0-9]*$`)

// CheckIdentityPolicy finds the mistakes for which IAM would refuse an inline policy only after the role was created.
// [ErrorOffset] says where a mistake is.
func CheckIdentityPolicy(document string) error {
	parsed, err := Parse(document)
	switch {
	case err != nil:
		return err
	case parsed.unknownKeyErr != nil:
		return parsed.unknownKeyErr
	case !slices.Contains([]string{LanguageVersion, "2008-10-17", ""}, parsed.Version):
		return fmt.Errorf("has the Version %.40q; write %s, which names the policy language", parsed.Version, LanguageVersion)
	case len(parsed.Statements) == 0:
		return errors.New("has no Statement; add one")
	}
	for i, statement := range parsed.Statements {
		if err := statement.checkIdentity(i+1, strings.Index(document, string(statement.Raw))); err != nil {
			return err
		}
	}
	if offset := strings.IndexFunc(document, func(r rune) bool { return r > unicode.MaxLatin1 }); offset >= 0 {
		return &positionError{errors.New(`has a character outside Latin-1, which IAM refuses; write it as \uXXXX`), offset}
	}
	return nil
}

// checkIdentity checks the statement with this number, which begins at the offset start of its document.
func (s Statement) checkIdentity(number, start int) error {
	switch {
	case s.strictErr != nil:
		return explainJSONError(s.strictErr, start)
	case s.Principal.IsSet || s.NotPrincipal.IsSet:
		err := errors.New("has a Principal, which belongs in a trust policy or a bucket policy; give a policy that says what the role may do")
		return &positionError{err, start + max(0, strings.Index(string(s.Raw), `Principal"`))}
	case s.Effect != Allow && s.Effect != Deny:
		return fmt.Errorf("statement %d has the Effect %.20q; write Allow or Deny", number, s.Effect)
	case !validSid.MatchString(s.Sid):
		return fmt.Errorf("statement %d has the Sid %.60q; use only letters and digits", number, s.Sid)
	case (s.Action == nil) == (s.NotAction == nil):
		return fmt.Errorf("statement %d needs either Action or NotAction", number)
	case (s.Resource == nil) == (s.NotResource == nil):
		return fmt.Errorf("statement %d needs either Resource or NotResource", number)
	}
	return nil
}

// Package policy reads, evaluates and writes documents in IAM's policy language. It makes no call to AWS.
//
// Start with [Parse], the one parser of trust policies, bucket policies and identity policies. It keeps the bytes
// of each statement, so that [Policy.Encode] writes other people's statements back unchanged.
//
// [Policy.Evaluate] decides as IAM would whether a token may assume a role, and says so where it cannot tell.
// [StrictTrust] writes a role's trust policy, and [Permissions] writes the policy that irsad itself requires.
package policy

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// LanguageVersion is the current version of the policy language.
const LanguageVersion = "2012-10-17"

// maxSize is many times the highest quota of IAM and S3.
const maxSize = 128 << 10

// A Policy is a parsed policy document.
type Policy struct {
	Version, ID string
	Statements  []Statement

	// unknownKeyErr is set if the document has a key other than Version, Id and Statement.
	unknownKeyErr error
}

// A positionError is a mistake at a known byte offset of a document.
type positionError struct {
	error
	offset int
}

func (e *positionError) Unwrap() error { return e.error }

// ErrorOffset returns the byte offset in the document of the mistake that err reports, if that is known.
func ErrorOffset(err error) (offset int, isKnown bool) {
	if positioned, ok := errors.AsType[*positionError](err); ok {
		return positioned.offset, true
	}
	return 0, false
}

type documentJSON struct {
	Version   string
	ID        string `json:"Id"`
	Statement jsontext.Value
}

// Parse fails only if the document has no statements to return. A statement that it cannot read is kept, and marked.
// The errors of this package have no subject, so that a caller can write "the trust policy %w".
func Parse(document string) (Policy, error) {
	if len(document) > maxSize {
		return Policy{}, errors.New("is larger than the limit of 128 KiB")
	}
	written, strictErr, err := decode[documentJSON]([]byte(document))
	if err != nil {
		return Policy{}, explainJSONError(err, 0)
	}
	parsed := Policy{Version: written.Version, ID: written.ID, unknownKeyErr: explainJSONError(strictErr, 0)}

	raws := []jsontext.Value{written.Statement}
	if written.Statement.Kind() != jsontext.KindBeginObject {
		if written.Statement.Kind() != jsontext.KindBeginArray || json.Unmarshal(written.Statement.Clone(), &raws) != nil {
			return Policy{}, cmp.Or(parsed.unknownKeyErr, errors.New("has no Statement"))
		}
	}
	for _, raw := range raws {
		parsed.Statements = append(parsed.Statements, parseStatement(raw))
	}
	return parsed, nil
}

// decode passes over unknown keys and the case of keys, as some stores that imitate S3 do.
// strictErr is the first thing that IAM, which does neither, would refuse.
func decode[T documentJSON | statementJSON](data []byte) (written T, strictErr, err error) {
	strictErr = json.Unmarshal(data, new(T), json.RejectUnknownMembers(true))
	err = json.Unmarshal(data, &written, json.MatchCaseInsensitiveNames(true))
	return written, strictErr, err
}

// explainJSONError rewords an error of the JSON decoder, whose input began at the offset start of the document.
func explainJSONError(err error, start int) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &positionError{fmt.Errorf("has a syntax error: %w; fix the JSON", syntax.Err), start + int(syntax.ByteOffset)}
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	switch {
	case errors.Is(semantic, json.ErrUnknownName):
		err = fmt.Errorf("has the unknown key %.60q; a policy has Version, Id and Statement, and a statement has "+
			"Sid, Effect, Action, NotAction, Resource, NotResource and Condition", semantic.JSONPointer.LastToken())
	case semantic.JSONPointer == "":
		err = errors.New("has another value where a JSON object is required")
	default:
		err = fmt.Errorf("has a value of the wrong type at %.80q", semantic.JSONPointer)
	}
	return &positionError{err, start + int(semantic.ByteOffset)}
}

// CheckEditable fails if encoding the policy would lose a key, or if the effect of a statement cannot be read.
func (p Policy) CheckEditable() error {
	if p.unknownKeyErr != nil {
		return p.unknownKeyErr
	}
	for i, statement := range p.Statements {
		if statement.isMalformed {
			return fmt.Errorf("has a value of the wrong type in statement %d", i+1)
		}
	}
	return nil
}

package role

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irsad/irsad/internal/textfile"
)

var statementID = regexp.MustCompile(`^[A-Za-z0-9]*$`)

type permissionPolicy[S permissionStatement | []permissionStatement] struct {
	Version   string
	ID        string `json:"Id"`
	Statement S
}

type permissionStatement struct {
	Sid, Effect                                         string
	Action, NotAction, Resource, NotResource, Condition jsontext.Value
}

// readPolicy returns a file's policy in compact JSON.
func readPolicy(path string) (string, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	text, isObject := textfile.JSON(data)
	if !isObject {
		return "", errors.New(`is not a policy in JSON, such as {"Version": "2012-10-17", "Statement": [...]}; check that this is the right file`)
	}
	document, offset, err := parsePolicy(text)
	if err != nil && offset > 0 {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")), err)
	}
	return document, err
}

// parsePolicy finds what IAM would refuse only once the role is made. It returns the offset of a fault that has one.
func parsePolicy(text []byte) (document string, offset int64, err error) {
	statements, err := statementsIn(text)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return "", syntax.ByteOffset, fmt.Errorf("%w; mend the JSON", syntax.Err)
	}
	if fault, ok := errors.AsType[*json.SemanticError](err); ok {
		return "", fault.ByteOffset, explainElement(fault)
	}
	if err == nil {
		err = checkStatements(statements)
	}
	if i := bytes.IndexFunc(text, func(r rune) bool { return r > unicode.MaxLatin1 }); err == nil && i >= 0 {
		return "", int64(i), errors.New(`has a character that IAM refuses; write it as \uXXXX`)
	}
	compact := jsontext.Value(bytes.Clone(text))
	if err == nil {
		err = compact.Compact()
	}
	return string(compact), 0, err
}

func statementsIn(text []byte) ([]permissionStatement, error) {
	var outer struct {
		Version   string
		Statement jsontext.Value
	}
	if err := json.Unmarshal(text, &outer); err != nil {
		return nil, err
	}
	if outer.Version != "2012-10-17" && outer.Version != "2008-10-17" && outer.Version != "" {
		return nil, fmt.Errorf("has the Version %.40q; write 2012-10-17, which names the policy language", outer.Version)
	}
	if outer.Statement.Kind() == jsontext.KindBeginObject {
		var single permissionPolicy[permissionStatement]
		err := json.Unmarshal(text, &single, json.RejectUnknownMembers(true))
		return []permissionStatement{single.Statement}, err
	}
	var several permissionPolicy[[]permissionStatement]
	err := json.Unmarshal(text, &several, json.RejectUnknownMembers(true))
	return several.Statement, err
}

func explainElement(fault *json.SemanticError) error {
	switch key := fault.JSONPointer.LastToken(); {
	case !errors.Is(fault, json.ErrUnknownName):
		return fmt.Errorf("%.80s has a value of the wrong type; mend it", fault.JSONPointer)
	case strings.HasSuffix(key, "Principal"):
		return errors.New("has a Principal, as a trust policy or a bucket's does; give one that says what the role may do")
	default:
		return fmt.Errorf("unknown key %.60q; a policy has Version, Id and Statement, and a statement has Sid, Effect, Action, NotAction, Resource, NotResource and Condition", key)
	}
}

func checkStatements(statements []permissionStatement) error {
	for i, s := range statements {
		switch {
		case s.Effect != "Allow" && s.Effect != "Deny":
			return fmt.Errorf("statement %d has the Effect %.20q; write Allow or Deny", i+1, s.Effect)
		case !statementID.MatchString(s.Sid):
			return fmt.Errorf("statement %d has the Sid %.60q; use only letters and digits", i+1, s.Sid)
		case (s.Action == nil) == (s.NotAction == nil):
			return fmt.Errorf("statement %d needs either Action or NotAction", i+1)
		case (s.Resource == nil) == (s.NotResource == nil):
			return fmt.Errorf("statement %d needs either Resource or NotResource", i+1)
		}
	}
	return unless(len(statements) > 0, errors.New("has no Statement; add one"))
}

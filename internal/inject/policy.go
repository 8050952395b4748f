package inject

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"text/template"
)

//go:embed policy.tpl
var policyTemplate string

// Policy returns a MutatingAdmissionPolicy and its binding, which apply the rules of Create within the API server.
func (s Settings) Policy(apiVersion string) ([]byte, error) {
	if s.ComposeInAccount != "" {
		return nil, errors.New("--compose-role-arn is for the webhook alone; annotate with whole ARNs, and leave it out")
	}
	// Helm's function of that name takes a value of any type too.
	toJSON := func(value any) (string, error) {
		encoded, err := json.Marshal(value)
		return string(encoded), err
	}
	parsed, err := template.New("").Funcs(template.FuncMap{"toJson": toJSON}).Parse(policyTemplate)
	if err != nil {
		return nil, err
	}
	var rendered bytes.Buffer
	err = parsed.ExecuteTemplate(&rendered, "irsad.admissionPolicy", struct {
		Settings
		APIVersion, Name string
		Labels           map[string]string
	}{s, apiVersion, "irsad", map[string]string{"app.kubernetes.io/name": "irsad"}})
	return rendered.Bytes(), err
}

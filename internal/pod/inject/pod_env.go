package inject

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const awsEnvPrefix = "AWS_"

type envVar struct {
	Name      string        `json:"name"`
	Value     string        `json:"value,omitempty"`
	ValueFrom *envVarSource `json:"valueFrom,omitempty"`
}

type envVarSource struct {
	FieldRef fieldRef `json:"fieldRef"`
}

type fieldRef struct {
	APIVersion string `json:"apiVersion"`
	FieldPath  string `json:"fieldPath"`
}

// An envList is the env of a container. It keeps only the variables whose names start with AWS_.
type envList struct {
	// exists tells an empty list from a missing one, because a JSON Patch adds to them in different ways.
	exists bool
	aws    []envVar
}

// UnmarshalJSONFrom does not decode a list that cannot hold an AWS variable, because variables are most of a pod's bytes.
func (e *envList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	list, err := decoder.ReadValue()
	if err != nil || list.Kind() == jsontext.KindNull {
		return err
	}
	if list.Kind() != jsontext.KindBeginArray {
		return errors.New("must be a list")
	}
	e.exists = true
	// A \u escape can spell the prefix too.
	if !bytes.Contains(list, []byte(`"`+awsEnvPrefix)) && !bytes.Contains(list, []byte(`\u`)) {
		return nil
	}
	if err := json.Unmarshal(list, &e.aws); err != nil {
		return err
	}
	e.aws = slices.DeleteFunc(e.aws, func(variable envVar) bool { return !strings.HasPrefix(variable.Name, awsEnvPrefix) })
	return nil
}

// find returns the variable with that name, or nil. If there are several, it returns the last, which is the one that Kubernetes uses.
func (e *envList) find(name string) *envVar {
	for i := range slices.Backward(e.aws) {
		if e.aws[i].Name == name {
			return &e.aws[i]
		}
	}
	return nil
}

package inject

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const awsPrefix = "AWS_"

type variable struct {
	Name      string  `json:"name"`
	Value     string  `json:"value,omitempty"`
	ValueFrom *source `json:"valueFrom,omitempty"`
}

type source struct {
	FieldRef struct {
		APIVersion string `json:"apiVersion"`
		FieldPath  string `json:"fieldPath"`
	} `json:"fieldRef"`
}

// variables are a container's, less those that are not AWS's.
type variables struct {
	// exists tells an empty list from none, as a patch must.
	exists bool
	ofAWS  []variable
}

// UnmarshalJSONFrom passes over a list that cannot have one of AWS's. Variables are most of a pod's bytes.
func (v *variables) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	list, err := decoder.ReadValue()
	if err != nil || list.Kind() == jsontext.KindNull {
		return err
	}
	if v.exists = list.Kind() == jsontext.KindBeginArray; !v.exists {
		return errors.New("must be a list")
	}
	if bytes.Contains(list, []byte(`"`+awsPrefix)) || bytes.Contains(list, []byte(`\u`)) {
		err = json.Unmarshal(list, &v.ofAWS)
	}
	v.ofAWS = slices.DeleteFunc(v.ofAWS, func(one variable) bool { return !strings.HasPrefix(one.Name, awsPrefix) })
	return err
}

// find returns the last of that name, which is the one that counts.
func (v *variables) find(name string) *variable {
	for i := range slices.Backward(v.ofAWS) {
		if v.ofAWS[i].Name == name {
			return &v.ofAWS[i]
		}
	}
	return nil
}

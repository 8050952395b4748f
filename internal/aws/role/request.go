package role

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// A Request is what a command line asks for: the roles in a File, or a single role.
type Request struct {
	File string
	// Name is a role's name or ARN. Any of Name, RoleARN and ServiceAccounts may be empty.
	Name, RoleARN   string
	ServiceAccounts []string
	// Spec has what was set through Fields.
	Spec Spec
}

// Specs returns the roles that were asked for.
func (r Request) Specs() ([]Spec, error) {
	switch {
	case r.File == "":
		spec, err := r.single()
		return []Spec{spec}, err
	case !reflect.DeepEqual(r, Request{File: r.File}):
		return nil, errors.New("--file cannot be combined with a name, --service-account, --role-arn or the other flags of a single role; " +
			"leave out those, and set them in the file")
	}
	specs, err := ReadFile(r.File)
	if err != nil {
		return nil, fmt.Errorf("--file %s: %w", r.File, err)
	}
	return specs, nil
}

func (r Request) single() (Spec, error) {
	spec := r.Spec
	name := cmp.Or(r.Name, r.RoleARN)
	switch {
	case r.Name != "" && r.RoleARN != "":
		return spec, errors.New("the role is named twice; leave out the name or --role-arn")
	case name == "" && len(r.ServiceAccounts) == 0:
		return spec, errors.New("no role is named; pass --service-account NAMESPACE/NAME, a role's name, or --file FILE")
	}
	if err := spec.SetName(name); name != "" && err != nil {
		return spec, fmt.Errorf("the role %.200q %w", name, err)
	}
	for _, account := range r.ServiceAccounts {
		// An empty value is refused. If it were ignored, an unset shell variable would make `role delete` delete the whole role.
		if err := spec.AddServiceAccount(account); err != nil {
			return spec, fmt.Errorf("--service-account: %q %w", account, err)
		}
	}
	err := spec.Complete()
	return spec, err
}

// Annotates reports whether any of the roles needs the cluster.
func Annotates(specs []Spec) bool {
	return slices.ContainsFunc(specs, func(s Spec) bool { return !s.roleOnly })
}

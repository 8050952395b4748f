package role

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Request is what a command line asks for: the roles in Files, or a single role.
type Request struct {
	Files []string
	// Name is a role's name or ARN. Any of Name, RoleARN and ServiceAccounts may be empty.
	Name, RoleARN   string
	ServiceAccounts []string
	// Spec has what was set through Fields.
	Spec    Spec
	Cluster Cluster
}

// A Cluster says how the names of roles refer to the cluster.
type Cluster struct {
	// Name is what stands for ${CLUSTER_NAME}.
	Name string
	// DefaultPrefix begins each default name. A fleet's members have one, because they share accounts.
	DefaultPrefix string
}

// Specs returns the roles that were asked for.
func (r Request) Specs() ([]Spec, error) {
	if len(r.Files) == 0 {
		spec, err := r.single()
		return []Spec{spec}, err
	}
	if !reflect.DeepEqual(r, Request{Files: r.Files, Cluster: r.Cluster, Spec: Spec{roleOnly: r.Spec.roleOnly}}) {
		return nil, errors.New("--file cannot be combined with a name, --service-account, --role-arn or the other flags of a single role; " +
			"leave out those, and set them in the file")
	}
	reader := newFileReader(r.Cluster)
	for _, file := range r.Files {
		before := len(reader.specs)
		reader.read(file, func(spec *Spec) error {
			spec.roleOnly = spec.roleOnly || r.Spec.roleOnly
			return nil
		})
		if len(reader.specs) == before && len(reader.mistakes) == 0 {
			return nil, fmt.Errorf("--file %s: has no role; list them under the key roles", file)
		}
	}
	specs, err := reader.result()
	if err != nil {
		return nil, fmt.Errorf("--file %w", err)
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
	if err := spec.setName(name, r.Cluster.Name); name != "" && err != nil {
		return spec, fmt.Errorf("the role %.200q %w", name, err)
	}
	for _, account := range r.ServiceAccounts {
		// An empty value is refused. If it were ignored, an unset shell variable would make `role delete` delete the whole role.
		if err := spec.addServiceAccount(account); err != nil {
			return spec, fmt.Errorf("--service-account: %q %w", account, err)
		}
	}
	err := spec.complete(r.Cluster)
	return spec, err
}

// DaemonServiceAccount is that of the chart's pods, for the release irsad in the namespace irsad.
const DaemonServiceAccount = "irsad/irsad"

// ForDaemon returns the request with the daemon's policy added. The ServiceAccount is left to the chart.
func (r Request) ForDaemon(permissions []byte) (Request, error) {
	if len(r.ServiceAccounts) == 0 {
		r.ServiceAccounts = []string{DaemonServiceAccount}
	}
	r.Spec.roleOnly = true
	document, _ := compactPolicy(permissions) // irsad has written it.
	err := r.Spec.addInline("irsad", document)
	return r, err
}

// OnlyServiceAccount returns NAMESPACE/NAME if the command line names exactly one ServiceAccount, with no wildcard, and else "".
func (r Request) OnlyServiceAccount() string {
	if len(r.ServiceAccounts) != 1 || strings.ContainsAny(r.ServiceAccounts[0], "*?") {
		return ""
	}
	return r.ServiceAccounts[0]
}

// Annotates reports whether any of the roles needs the cluster.
func Annotates(specs []Spec) bool {
	return slices.ContainsFunc(specs, func(s Spec) bool { return !s.roleOnly })
}

// Package kube has the few Kubernetes terms that code needs without a client: the name of an object, and common errors.
// The packages below it talk to Kubernetes. Start with kube/client.
package kube

import (
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/irsad/irsad/internal/plan"
)

var (
	// ErrNoAnswer means that irsad stopped waiting for the API server.
	ErrNoAnswer = plan.Transient(errors.New("no answer"))
	// ErrNotYet means that an object which another program creates is not there so far.
	ErrNotYet = plan.Transient(errors.New("does not exist yet"))
	// ErrNoToken means that the cluster is not set up to issue a token to irsad.
	ErrNoToken = errors.New("irsad gets no token")
)

// An ObjectName addresses a namespaced object.
type ObjectName struct {
	Namespace, Name string
}

// ParseObjectName reads NAMESPACE/NAME.
func ParseObjectName(text string) (ObjectName, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return ObjectName{}, errors.New("must be NAMESPACE/NAME, in lower-case letters, digits and hyphens")
	}
	return ObjectName{Namespace: namespace, Name: name}, nil
}

func (n ObjectName) String() string { return n.Namespace + "/" + n.Name }

// Meta returns the metadata for a new object of this name.
func (n ObjectName) Meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.Namespace, Name: n.Name}
}

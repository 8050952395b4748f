package capi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

// OwnIdentity stands for irsad's own credentials. Any other identity is KIND/NAME.
const OwnIdentity = "irsad"

// maxChain ends a loop of identities that are each other's source.
const maxChain = 5

const (
	controllerKind = "AWSClusterControllerIdentity"
	roleKind       = "AWSClusterRoleIdentity"
	staticKind     = "AWSClusterStaticIdentity"
)

// A Placement is where in AWS a Cluster is.
type Placement struct {
	Identity string
	// Bucket and Region are "" unless an AWSCluster has them.
	Bucket, Region string
}

// readAWS returns nil if no served version has the object.
func readAWS[T any](ctx context.Context, m *Management, resource string, name kube.ObjectName) (*T, error) {
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return nil, fmt.Errorf("%.100q is no name of %s", name.Name, resource)
	}
	for _, version := range versions {
		collection := client.Collection{API: "/apis/infrastructure." + group + "/" + version, Resource: resource, Namespace: name.Namespace}
		object, err := client.Read[struct {
			Spec T `json:"spec"`
		}](ctx, m.Client, collection, name.Name)
		if err != nil {
			return nil, err
		}
		if object != nil {
			return &object.Spec, nil
		}
	}
	return nil, nil
}

// Placement looks for the AWSCluster in the Cluster's own namespace, whatever the reference says.
func (m *Management) Placement(ctx context.Context, c *Cluster) (Placement, error) {
	if c.awaitsInfrastructure {
		return Placement{}, fmt.Errorf("the infrastructure of the Cluster's class %w", kube.ErrNotYet)
	}
	if c.infrastructure.Kind != "AWSCluster" {
		return Placement{Identity: OwnIdentity}, nil
	}
	name := kube.ObjectName{Namespace: c.Name.Namespace, Name: c.infrastructure.Name}
	spec, err := readAWS[struct {
		Region      string     `json:"region"`
		IdentityRef *reference `json:"identityRef"`
		S3Bucket    reference  `json:"s3Bucket"`
	}](ctx, m, "awsclusters", name)
	switch {
	case err != nil:
		return Placement{}, err
	case spec == nil:
		return Placement{}, fmt.Errorf("the AWSCluster %s %w", name, kube.ErrNotYet)
	}
	placement := Placement{Identity: OwnIdentity, Bucket: spec.S3Bucket.Name, Region: spec.Region}
	if ref := spec.IdentityRef; ref != nil {
		placement.Identity = ref.Kind + "/" + ref.Name
	}
	return placement, nil
}

type identitySpec struct {
	AllowedNamespaces *allowedNamespaces `json:"allowedNamespaces"`
	SecretRef         string             `json:"secretRef"`
	RoleARN           string             `json:"roleARN"`
	ExternalID        string             `json:"externalID"`
	InlinePolicy      string             `json:"inlinePolicy"`
	PolicyARNs        []string           `json:"policyARNs"`
	SourceIdentityRef *reference         `json:"sourceIdentityRef"`
}

type allowedNamespaces struct {
	List     []string             `json:"list"`
	Selector metav1.LabelSelector `json:"selector"`
}

// Route returns the way from irsad's own credentials to an identity's. Each link must allow
// the namespace, as in the AWS provider. With "" none is asked, which is for undoing what was once allowed.
func (m *Management) Route(ctx context.Context, identity, namespace string) (route session.Route, err error) {
	for range maxChain {
		if identity == OwnIdentity {
			return route, nil
		}
		kind, spec, err := m.readIdentity(ctx, identity)
		if err == nil && namespace != "" {
			err = m.checkAllowed(ctx, identity, spec.AllowedNamespaces, namespace)
		}
		switch {
		case err != nil:
			return session.Route{}, err
		case kind == staticKind:
			return m.withStaticKeys(ctx, route, spec.SecretRef)
		case kind == roleKind:
			route.Roles = slices.Insert(route.Roles, 0, session.Hop{RoleARN: spec.RoleARN, ExternalID: spec.ExternalID, Policy: spec.InlinePolicy, PolicyARNs: spec.PolicyARNs})
		}
		if identity = OwnIdentity; kind == roleKind && spec.SourceIdentityRef != nil {
			identity = spec.SourceIdentityRef.Kind + "/" + spec.SourceIdentityRef.Name
		}
	}
	return session.Route{}, errors.New("the identity has a chain of more than four; check each sourceIdentityRef for a loop")
}

func (m *Management) readIdentity(ctx context.Context, identity string) (kind string, spec *identitySpec, err error) {
	kind, name, _ := strings.Cut(identity, "/")
	if !slices.Contains([]string{controllerKind, roleKind, staticKind}, kind) {
		return kind, nil, fmt.Errorf("the identity %.100q is of no kind that irsad knows", identity)
	}
	resource := strings.TrimSuffix(strings.ToLower(kind), "y") + "ies"
	if spec, err = readAWS[identitySpec](ctx, m, resource, kube.ObjectName{Name: name}); spec == nil && err == nil {
		err = fmt.Errorf("the identity %s %w", identity, kube.ErrNotYet)
	}
	return kind, spec, err
}

// checkAllowed takes no rule for no namespace, and an empty one for all.
func (m *Management) checkAllowed(ctx context.Context, identity string, allowed *allowedNamespaces, namespace string) error {
	refusal := fmt.Errorf("the identity %s is not allowed in the namespace %s; have its allowedNamespaces changed, or use another", identity, namespace)
	if allowed == nil {
		return refusal
	}
	selector, err := metav1.LabelSelectorAsSelector(&allowed.Selector)
	switch {
	case err != nil:
		return fmt.Errorf("the identity %s: %w", identity, err)
	case slices.Contains(allowed.List, namespace), allowed.List == nil && allowed.Selector.MatchLabels == nil && allowed.Selector.MatchExpressions == nil:
		return nil
	case selector.Empty():
		return refusal
	}
	has, err := m.NamespaceLabels(ctx, namespace)
	if err == nil && !selector.Matches(labels.Set(has)) {
		return refusal
	}
	return err
}

func (m *Management) withStaticKeys(ctx context.Context, route session.Route, secret string) (session.Route, error) {
	name := kube.ObjectName{Namespace: m.ProviderNamespace, Name: secret}
	data, err := m.readSecret(ctx, name)
	switch {
	case err != nil:
		return session.Route{}, err
	case data == nil || len(data.AccessKeyID) == 0:
		return session.Route{}, fmt.Errorf("the static identity's Secret %s is missing, or has no AccessKeyID; check --provider-namespace", name)
	}
	route.AccessKeyID, route.SecretAccessKey, route.SessionToken = string(data.AccessKeyID), string(data.SecretAccessKey), string(data.SessionToken)
	return route, nil
}

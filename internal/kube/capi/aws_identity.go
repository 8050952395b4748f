package capi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
)

// OwnIdentity stands for irsad's own AWS credentials. Any other identity is KIND/NAME of an object of the AWS provider.
const OwnIdentity = "irsad"

// maxIdentityChain limits how many identities Route visits, so that it ends even if their sourceIdentityRefs form a loop.
const maxIdentityChain = 5

// The AWS provider's kinds of identity.
const (
	controllerKind = "AWSClusterControllerIdentity"
	roleKind       = "AWSClusterRoleIdentity"
	staticKind     = "AWSClusterStaticIdentity"
)

var identityResources = map[string]string{
	controllerKind: "awsclustercontrolleridentities",
	roleKind:       "awsclusterroleidentities",
	staticKind:     "awsclusterstaticidentities",
}

// An identitySpec has the fields of all three kinds of identity.
type identitySpec struct {
	AllowedNamespaces *allowedNamespaces `json:"allowedNamespaces"`
	SecretRef         string             `json:"secretRef"`
	RoleARN           string             `json:"roleARN"`
	ExternalID        string             `json:"externalID"`
	InlinePolicy      string             `json:"inlinePolicy"`
	PolicyARNs        []string           `json:"policyARNs"`
	SourceIdentityRef *objectRef         `json:"sourceIdentityRef"`
}

type allowedNamespaces struct {
	List     []string             `json:"list"`
	Selector metav1.LabelSelector `json:"selector"`
}

// identityOf returns OwnIdentity for a reference that is not set.
func identityOf(ref *objectRef) string {
	if ref == nil {
		return OwnIdentity
	}
	return ref.Kind + "/" + ref.Name
}

// Route returns the credentials to start from, and the roles to assume, to act as an identity.
// As in the AWS provider, every identity in the chain must allow the namespace. A teardown passes "" to skip that check,
// because it must be able to remove what was created while the namespace was allowed.
func (m *Management) Route(ctx context.Context, identity, namespace string) (session.RoleChain, error) {
	var route session.RoleChain
	for range maxIdentityChain {
		if identity == OwnIdentity {
			return route, nil
		}
		kind, spec, err := m.readIdentity(ctx, identity)
		if err != nil {
			return session.RoleChain{}, err
		}
		if namespace != "" {
			if err := m.checkNamespaceAllowed(ctx, identity, spec.AllowedNamespaces, namespace); err != nil {
				return session.RoleChain{}, err
			}
		}
		switch kind {
		case staticKind:
			return m.withStaticKeys(ctx, route, spec.SecretRef)
		case roleKind:
			// The chain is read from its end, so each source's role is assumed before those found so far.
			hop := session.AssumedRole{RoleARN: spec.RoleARN, ExternalID: spec.ExternalID, Policy: spec.InlinePolicy, PolicyARNs: spec.PolicyARNs}
			route.Roles = slices.Insert(route.Roles, 0, hop)
			identity = identityOf(spec.SourceIdentityRef)
		case controllerKind:
			identity = OwnIdentity
		}
	}
	return session.RoleChain{}, errors.New("the chain of identities is longer than four; check each sourceIdentityRef for a loop")
}

func (m *Management) readIdentity(ctx context.Context, identity string) (kind string, _ *identitySpec, _ error) {
	kind, name, _ := strings.Cut(identity, "/")
	resource, isKnown := identityResources[kind]
	if !isKnown {
		return "", nil, fmt.Errorf("the identity %.100q has an unknown kind; use %s, %s or %s", identity, controllerKind, roleKind, staticKind)
	}
	spec, err := readAWSSpec[identitySpec](ctx, m, resource, kube.ObjectName{Name: name})
	if err != nil {
		return "", nil, err
	}
	if spec == nil {
		return "", nil, fmt.Errorf("the identity %s %w", identity, kube.ErrNotYet)
	}
	return kind, spec, nil
}

// checkNamespaceAllowed follows the AWS provider: a missing allowedNamespaces allows no namespace, and `{}` allows all.
// A list or a selector that is present but empty allows none.
func (m *Management) checkNamespaceAllowed(ctx context.Context, identity string, allowed *allowedNamespaces, namespace string) error {
	refusal := fmt.Errorf("the identity %s is not allowed in the namespace %s; add the namespace to its allowedNamespaces, "+
		"or use another identity", identity, namespace)
	if allowed == nil {
		return refusal
	}
	selector, err := metav1.LabelSelectorAsSelector(&allowed.Selector)
	if err != nil {
		return fmt.Errorf("the identity %s: %w", identity, err)
	}
	allowsAll := allowed.List == nil && allowed.Selector.MatchLabels == nil && allowed.Selector.MatchExpressions == nil
	if allowsAll || slices.Contains(allowed.List, namespace) {
		return nil
	}
	if selector.Empty() {
		return refusal
	}
	namespaceLabels, err := m.NamespaceLabels(ctx, namespace)
	if err != nil {
		return err
	}
	if !selector.Matches(labels.Set(namespaceLabels)) {
		return refusal
	}
	return nil
}

// withStaticKeys makes the route start from the access key in a Secret. It looks only in the AWS provider's namespace.
func (m *Management) withStaticKeys(ctx context.Context, route session.RoleChain, secretName string) (session.RoleChain, error) {
	name := kube.ObjectName{Namespace: m.ProviderNamespace, Name: secretName}
	data, err := m.readSecret(ctx, name)
	if err != nil {
		return session.RoleChain{}, err
	}
	if data == nil || len(data.AccessKeyID) == 0 {
		return session.RoleChain{}, fmt.Errorf(
			"the static identity's Secret %s is missing, or has no AccessKeyID; check --provider-namespace", name)
	}
	route.AccessKeyID = string(data.AccessKeyID)
	route.SecretAccessKey = string(data.SecretAccessKey)
	route.SessionToken = string(data.SessionToken)
	return route, nil
}

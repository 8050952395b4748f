// Package role creates, lists and deletes the IAM roles of ServiceAccounts, and annotates the ServiceAccounts.
//
// Start with [Manager]. A [Request] becomes one [Spec] for each role. The Manager reads IAM and the cluster, and the
// pure rules in decide_create.go and decide_delete.go turn that into a [Plan]. Only [Plan.Apply] changes anything.
package role

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/pod/inject"
)

// A Manager manages the roles of one cluster in one account.
type Manager struct {
	Target
	IAM iam.Directory
	// Cluster is nil if no ServiceAccount is to be read or annotated.
	Cluster   *client.Client
	Injection inject.Settings
	// Kubectl is the start of each kubectl command that is printed. It ends in a space.
	Kubectl string
}

// PlanCreate plans to create or update roles, and changes nothing. Its error names every role that is refused.
func (m Manager) PlanCreate(ctx context.Context, specs []Spec, options Options) (*Plan, error) {
	result := m.newPlan()
	result.Warnings = append(result.Warnings, m.checkProviderAndIssuer(ctx)...)
	return m.planEach(ctx, result, specs, func(spec Spec, role *existingRole) error {
		decided, err := m.decideCreate(spec, role, options)
		if err != nil {
			return err
		}
		if !spec.roleOnly {
			err = m.planAnnotationRemovals(ctx, result, decided.removedSubjects(), decided)
		}
		m.addRole(result, spec, role, decided)
		return errors.Join(err, m.planAnnotations(ctx, result, spec, decided.arn, options))
	})
}

// PlanDelete plans to remove this cluster from roles, and changes nothing. Annotations are removed before their role
// changes, because its trust policy is the only record of them that a repeated command would find.
func (m Manager) PlanDelete(ctx context.Context, specs []Spec) (*Plan, error) {
	result := m.newPlan()
	return m.planEach(ctx, result, specs, func(spec Spec, role *existingRole) error {
		if role == nil {
			return m.planMissingRole(ctx, result, spec)
		}
		decided, err := m.decideDelete(spec, role)
		if err == nil && decided.change.Delete {
			err = m.checkDeletable(ctx, role.Name)
		}
		if err != nil {
			return err
		}
		err = m.planAnnotationRemovals(ctx, result, decided.removedSubjects(), decided)
		m.addRole(result, spec, role, decided)
		return err
	})
}

func (m Manager) newPlan() *Plan {
	result := &Plan{
		IssuerURL: m.IssuerURL, ProviderARN: m.providerARN(),
		Roles: []iam.Role{}, Changes: []Change{}, Warnings: []string{}, Restarts: []string{},
	}
	if m.Cluster != nil {
		result.Cluster = m.Cluster.Place().Server
	}
	return result
}

// planEach calls planRole for each Spec, with the role as IAM has it, or with nil if there is no such role.
func (m Manager) planEach(ctx context.Context, result *Plan, specs []Spec, planRole func(Spec, *existingRole) error) (*Plan, error) {
	var refusals []error
	for _, spec := range specs {
		role, err := m.readRole(ctx, spec.name)
		if err != nil {
			return nil, fmt.Errorf("role %s: %w", spec.name, err)
		}
		if err := planRole(spec, role); err != nil {
			refusals = append(refusals, fmt.Errorf("role %s: %w", spec.name, err))
		}
	}
	if len(refusals) > 0 {
		return nil, errors.Join(refusals...)
	}
	m.planRestarts(ctx, result)
	return result, nil
}

func (m Manager) readRole(ctx context.Context, name string) (*existingRole, error) {
	state, err := m.IAM.Role(ctx, name)
	if state == nil {
		return nil, err
	}
	trust, err := parseTrustPolicy(state.Trust, m.providerARN())
	if err != nil {
		return nil, err
	}
	permissions, err := m.IAM.Permissions(ctx, name)
	return &existingRole{RoleState: *state, trustPolicy: trust, permissions: permissions}, err
}

// checkProviderAndIssuer only warns, because roles may be created before the provider is.
func (m Manager) checkProviderAndIssuer(ctx context.Context) (warnings []string) {
	provider, err := iam.Provider{Client: m.IAM.Client, ARN: m.providerARN()}.Read(ctx)
	missing := lists.Without(m.Audiences, provider.ClientIDs...)
	switch {
	case err != nil: // Creating roles does not require the permission to read providers.
	case !provider.Exists:
		warnings = append(warnings, fmt.Sprintf("the provider %s does not exist, so STS will refuse every token; "+
			"run `irsad apply`", m.providerARN()))
	case len(missing) > 0:
		warnings = append(warnings, fmt.Sprintf("the provider lacks the audience %s, so STS will refuse its tokens; "+
			"run `irsad apply` with the same --audience", missing[0]))
	}
	if signing := m.otherIssuer(ctx); signing != "" {
		warnings = append(warnings, fmt.Sprintf("the cluster signs as %.300q, not as %s, so STS will refuse its pods; "+
			"check --context, or see `irsad migrate`", signing, m.IssuerURL))
	}
	return warnings
}

// otherIssuer returns the issuer of the cluster's tokens if that is known to differ from the roles' issuer, or else "".
func (m Manager) otherIssuer(ctx context.Context) string {
	if m.Cluster == nil {
		return ""
	}
	if signing := m.Cluster.SigningIssuer(ctx); signing != m.IssuerURL {
		return signing
	}
	return ""
}

func (m Manager) checkDeletable(ctx context.Context, name string) error {
	profile, err := m.IAM.InstanceProfile(ctx, name)
	if err != nil || profile == "" {
		return err
	}
	return fmt.Errorf("the instance profile %s holds it; take it out with `aws iam remove-role-from-instance-profile`", profile)
}

// addRole adds a role to the plan, with its warnings and its change, if it has one.
func (m Manager) addRole(result *Plan, spec Spec, role *existingRole, decided decision) {
	result.Roles = append(result.Roles, iam.Role{Name: spec.name, ARN: decided.arn})
	result.Warnings = append(result.Warnings, prefixEach("role "+spec.name+": ", decided.warnings, strings.Clone)...)

	// Creating a role adds a subject and deleting it removes one, so every change has a detail.
	details := slices.Concat(describeTrust(decided.before, decided.after), describeSettings(decided.change))
	if len(details) == 0 {
		return
	}
	action := plan.CreateOrUpdate(!decided.change.Create)
	if decided.change.Delete {
		action = plan.Delete
	}
	result.Changes = append(result.Changes, Change{
		Change: plan.Change{
			Action: action, Resource: "role", Name: decided.arn, Details: details,
			Do: func(ctx context.Context) error { return m.changeRole(ctx, spec.name, role, decided) },
		},
		TrustPolicy: jsontext.Value(decided.change.Trust),
	})
}

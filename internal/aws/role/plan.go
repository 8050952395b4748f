package role

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/rewrite"
)

// A Manager keeps the roles of one cluster in one account.
type Manager struct {
	Target
	IAM iam.Directory
	// Cluster is nil if there is none to annotate.
	Cluster   *client.Client
	Injection inject.Settings
	// Kubectl begins a printed command, and ends in a space.
	Kubectl string
}

// An Action is what a Change does.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// A Change is to a role or to a ServiceAccount.
type Change struct {
	Action   Action   `json:"action"`
	Resource string   `json:"resource"`
	Name     string   `json:"name"`
	Details  []string `json:"details"`
	// TrustPolicy is the whole of a role's, if it changes.
	TrustPolicy jsontext.Value `json:"trust_policy,omitempty"`
	Done        bool           `json:"done"`

	apply func(context.Context) error
}

// A Plan is all that a command would change, and later what it did.
type Plan struct {
	IssuerURL   string `json:"issuer_url"`
	ProviderARN string `json:"provider_arn"`
	// Cluster is the address of the API server whose ServiceAccounts are annotated.
	Cluster  string     `json:"cluster,omitempty"`
	Roles    []iam.Role `json:"roles"`
	Changes  []Change   `json:"changes"`
	Warnings []string   `json:"warnings"`
	// Restarts are commands that replace the pods whose role is out of date.
	Restarts []string `json:"restarts"`

	bindings []binding
}

func (m Manager) newPlan() *Plan {
	plan := &Plan{IssuerURL: m.IssuerURL, ProviderARN: m.providerARN(), Roles: []iam.Role{}, Changes: []Change{}, Warnings: []string{}, Restarts: []string{}}
	if m.Cluster != nil {
		plan.Cluster = m.Cluster.Place().Server
	}
	return plan
}

// PlanCreate changes nothing. It fails if any role cannot be had, and then names all such.
func (m Manager) PlanCreate(ctx context.Context, specs []Spec, o Options) (*Plan, error) {
	plan := m.newPlan()
	plan.Warnings = append(plan.Warnings, m.checkChain(ctx)...)
	return m.planEach(ctx, plan, specs, func(spec Spec, role *found) error {
		d, err := m.decideCreate(spec, role, o)
		if err != nil {
			return err
		}
		if !spec.roleOnly {
			err = m.planRemovals(ctx, plan, lists.Without(d.before.subjects, d.after.subjects...), d)
		}
		m.addRole(plan, spec, role, d)
		return errors.Join(err, m.planAnnotations(ctx, plan, spec, d.arn, o))
	})
}

// PlanDelete changes nothing. Annotations go before their role, which is the only record of them.
func (m Manager) PlanDelete(ctx context.Context, specs []Spec) (*Plan, error) {
	plan := m.newPlan()
	return m.planEach(ctx, plan, specs, func(spec Spec, role *found) error {
		if role == nil {
			return m.planAbsent(ctx, plan, spec)
		}
		d, err := m.decideDelete(spec, role)
		if err == nil && d.change.Delete {
			err = m.checkDeletable(ctx, role.Name)
		}
		if err != nil {
			return err
		}
		err = m.planRemovals(ctx, plan, lists.Without(d.before.subjects, d.after.subjects...), d)
		m.addRole(plan, spec, role, d)
		return err
	})
}

func (m Manager) planEach(ctx context.Context, plan *Plan, specs []Spec, add func(Spec, *found) error) (*Plan, error) {
	var refusals []error
	for _, spec := range specs {
		role, err := m.find(ctx, spec.name)
		if err != nil {
			return nil, fmt.Errorf("role %s: %w", spec.name, err)
		}
		if err := add(spec, role); err != nil {
			refusals = append(refusals, fmt.Errorf("role %s: %w", spec.name, err))
		}
	}
	if len(refusals) > 0 {
		return nil, errors.Join(refusals...)
	}
	m.planRestarts(ctx, plan)
	return plan, nil
}

func (m Manager) find(ctx context.Context, name string) (*found, error) {
	state, err := m.IAM.Role(ctx, name)
	if state == nil {
		return nil, err
	}
	role := &found{RoleState: *state}
	if role.document, err = parseDocument(state.Trust, m.providerARN()); err == nil {
		role.permissions, err = m.IAM.Permissions(ctx, name)
	}
	return role, err
}

// checkChain warns, as roles may well be made ahead of the rest.
func (m Manager) checkChain(ctx context.Context) (warnings []string) {
	provider, err := iam.Provider{Client: m.IAM.Client, ARN: m.providerARN()}.Read(ctx)
	switch missing := lists.Without(m.Audiences, provider.ClientIDs...); {
	case err != nil: // whoever makes roles need not be allowed to read providers
	case !provider.Exists:
		warnings = append(warnings, fmt.Sprintf("the provider %s does not exist, so STS will refuse every token; run `irsad apply`", m.providerARN()))
	case len(missing) > 0:
		warnings = append(warnings, fmt.Sprintf("the provider lacks the audience %s, so STS will refuse its tokens; run `irsad apply` with the same --audience", missing[0]))
	}
	if signing := m.otherIssuer(ctx); signing != "" {
		warnings = append(warnings, fmt.Sprintf("the cluster signs as %.300q, not as %s, so STS will refuse its pods; check --context, or see `irsad migrate`", signing, m.IssuerURL))
	}
	return warnings
}

// otherIssuer is the one that the cluster signs as, if that is known not to be the roles'.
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
	return cmp.Or(err, unless(profile == "", fmt.Errorf("the instance profile %s holds it; take it out with `aws iam remove-role-from-instance-profile`", profile)))
}

func (m Manager) addRole(plan *Plan, spec Spec, role *found, d decision) {
	plan.Roles = append(plan.Roles, iam.Role{Name: spec.name, ARN: d.arn})
	plan.Warnings = append(plan.Warnings, each("role "+spec.name+": ", d.warnings, strings.Clone)...)
	change := Change{
		Action: Update, Resource: "role", Name: d.arn, TrustPolicy: jsontext.Value(d.change.Trust),
		Details: slices.Concat(describeTrust(d.before, d.after), describeSettings(d.change)),
		apply:   func(ctx context.Context) error { return m.changeRole(ctx, spec.name, role, d) },
	}
	switch {
	case d.change.Create:
		change.Action = Create
	case d.change.Delete:
		change.Action = Delete
	case len(change.Details) == 0:
		return
	}
	plan.Changes = append(plan.Changes, change)
}

// changeRole reads a changed trust policy back, as IAM has no conditional write and another writer may drop the change.
func (m Manager) changeRole(ctx context.Context, name string, planned *found, d decision) error {
	if planned == nil || d.change.Trust == "" {
		return m.changeAsPlanned(ctx, name, planned, d.change)
	}
	isWritten := false
	return rewrite.UntilKept(ctx, func(ctx context.Context) (bool, error) {
		if isWritten {
			return m.mergeTrust(ctx, name, d)
		}
		isWritten = true
		return true, m.changeAsPlanned(ctx, name, planned, d.change)
	})
}

// mergeTrust makes the planned additions and removals in the trust policy as it is now, and keeps what others have changed.
func (m Manager) mergeTrust(ctx context.Context, name string, d decision) (wrote bool, err error) {
	role, err := m.IAM.Role(ctx, name)
	if err != nil {
		return false, err
	}
	if role == nil {
		return false, errors.New("someone deleted it while irsad changed it; run the command again")
	}
	doc, err := parseDocument(role.Trust, m.providerARN())
	if err = cmp.Or(err, doc.checkUnedited()); err != nil {
		return false, err
	}
	merged := doc.ours.withChange(d.before, d.after)
	if merged.admitsSameAs(doc.ours) {
		return false, nil
	}
	return true, m.IAM.Change(ctx, name, iam.RoleChange{Trust: doc.with(merged)})
}

// changeAsPlanned looks again first, as a person may have taken long to confirm the plan.
func (m Manager) changeAsPlanned(ctx context.Context, name string, planned *found, change iam.RoleChange) error {
	if planned != nil && (change.Trust != "" || change.Delete) {
		now, err := m.IAM.Role(ctx, name)
		if err != nil {
			return err
		}
		if now == nil || !isSamePolicy(now.Trust, planned.Trust) {
			return errors.New("its trust policy has changed since the plan; run the command again")
		}
	}
	return m.IAM.Change(ctx, name, change)
}

// Apply makes the changes in order, and stops at the first that fails.
func (p *Plan) Apply(ctx context.Context) error {
	for i := range p.Changes {
		change := &p.Changes[i]
		if err := change.apply(ctx); err != nil {
			return fmt.Errorf("%s %s: %w", change.Resource, change.Name, err)
		}
		change.Done = true
	}
	return nil
}

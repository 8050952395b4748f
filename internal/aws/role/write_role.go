package role

import (
	"context"
	"errors"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/rewrite"
)

// changeRole reads a changed trust policy back, as IAM has no conditional write and another writer may drop the change.
// planned is the role as it was when the plan was made, or nil if it did not exist.
func (m Manager) changeRole(ctx context.Context, name string, planned *existingRole, decided decision) error {
	if planned == nil || decided.change.Trust == "" {
		return m.changeAsPlanned(ctx, name, planned, decided.change)
	}
	isWritten := false
	return rewrite.UntilKept(ctx, func(ctx context.Context) (bool, error) {
		if isWritten {
			return m.mergeTrust(ctx, name, decided)
		}
		isWritten = true
		return true, m.changeAsPlanned(ctx, name, planned, decided.change)
	})
}

// changeAsPlanned first checks that the trust policy is unchanged, as a person may have taken long to confirm the plan.
func (m Manager) changeAsPlanned(ctx context.Context, name string, planned *existingRole, change iam.RoleChange) error {
	if planned != nil && (change.Trust != "" || change.Delete) {
		current, err := m.IAM.Role(ctx, name)
		if err != nil {
			return err
		}
		if current == nil || !policy.Equivalent(current.Trust, planned.Trust) {
			return errors.New("its trust policy has changed since the plan; run the command again")
		}
	}
	return m.IAM.Change(ctx, name, change)
}

// mergeTrust makes the planned additions and removals in the trust policy as it is now, and keeps what others have changed.
func (m Manager) mergeTrust(ctx context.Context, name string, decided decision) (wrote bool, err error) {
	role, err := m.IAM.Role(ctx, name)
	if err != nil {
		return false, err
	}
	if role == nil {
		return false, errors.New("someone deleted it while irsad changed it; run the command again")
	}
	current, err := parseTrustPolicy(role.Trust, m.providerARN())
	if err != nil {
		return false, err
	}
	if err := current.checkUnedited(); err != nil {
		return false, err
	}
	merged := current.own.withChange(decided.before, decided.after)
	if merged.admitsSameAs(current.own) {
		return false, nil
	}
	return true, m.IAM.Change(ctx, name, iam.RoleChange{Trust: current.with(merged)})
}

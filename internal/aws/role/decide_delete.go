package role

import (
	"cmp"
	"fmt"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/lists"
)

// decideDelete removes the Spec's subjects from the trust policy, or all of this cluster's if the Spec has none.
// The role itself is deleted only if irsad created it and it would trust nobody.
func (t Target) decideDelete(spec Spec, role *existingRole) (decision, error) {
	current := role.trustPolicy
	decided := decision{arn: role.ARN, before: current.own}
	decided.after = clusterTrust{providerARN: t.providerARN(), audiences: current.own.audiences}
	if len(spec.subjects) > 0 {
		decided.after.subjects = lists.Without(current.own.subjects, spec.subjects...)
	}
	if err := cmp.Or(checkARN(spec, role), current.checkUnedited()); err != nil {
		return decided, err
	}
	switch {
	case len(decided.removedSubjects()) == 0:
		decided.warn("it stays, and has no trust of irsad's to remove for %s", t.IssuerURL)
		return decided, t.checkNotTrusted(spec, role)
	case len(decided.after.subjects) > 0:
		decided.warn("it stays, for %s", describeKept(decided.after.subjects, iam.Permissions{}))
	case !role.isOwned():
		decided.warn("it stays, as irsad did not create it")
	case len(current.others) > 0:
		decided.warn("it stays, as its trust policy has other statements")
	default:
		decided.change = iam.RoleChange{Delete: true, Remove: role.permissions}
		return decided, nil
	}
	decided.change.Trust = current.with(decided.after)
	decided.warnIfStillTrusted()
	return decided, nil
}

// checkNotTrusted lets a repeated delete succeed, but not a delete after which the ServiceAccounts could still assume the role.
func (t Target) checkNotTrusted(spec Spec, role *existingRole) error {
	for _, grant := range role.trustPolicy.Grants(t.providerARN(), t.Audiences) {
		if len(spec.subjects) == 0 || overlaps(grant, spec.subjects) {
			return fmt.Errorf("it trusts %.300s; pass exactly that as --service-account or, if the statement is not irsad's, "+
				"edit the policy with `aws iam update-assume-role-policy`", grant)
		}
	}
	return nil
}

func (d *decision) warnIfStillTrusted() {
	trust, _ := policy.Parse(d.change.Trust) // It comes from a policy that was parsed before.
	for _, subject := range d.removedSubjects() {
		if trust.Admits(d.before.providerARN, subject, d.before.audiences).Verdict != policy.No {
			d.warn("what remains of its trust policy may still let in %s; see `irsad audit`", shortSubject(subject))
		}
	}
}

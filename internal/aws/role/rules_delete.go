package role

import (
	"cmp"
	"fmt"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/lists"
)

// decideDelete takes out the Spec's subjects, or all of this cluster's. The role goes only if it is irsad's and nobody is left.
func (t Target) decideDelete(spec Spec, role *found) (decision, error) {
	doc := role.document
	d := decision{arn: role.ARN, before: doc.ours, after: statement{providerARN: t.providerARN(), audiences: doc.ours.audiences}}
	if len(spec.subjects) > 0 {
		d.after.subjects = lists.Without(doc.ours.subjects, spec.subjects...)
	}
	if err := cmp.Or(checkARN(spec, role), doc.checkUnedited()); err != nil {
		return d, err
	}
	switch {
	case len(d.after.subjects) == len(d.before.subjects):
		return d, t.checkNothingToDelete(spec, role, &d)
	case len(d.after.subjects) > 0:
		d.warn("it stays, for %s", describeKept(d.after.subjects, iam.Permissions{}))
	case !role.isOwned():
		d.warn("it stays, as irsad did not create it")
	case len(doc.others) > 0:
		d.warn("it stays, as its trust policy has other statements")
	default:
		d.change = iam.RoleChange{Delete: true, Remove: role.permissions}
		return d, nil
	}
	d.change.Trust = doc.with(d.after)
	d.warnOfOtherWayIn(doc)
	return d, nil
}

// checkNothingToDelete lets a repeated delete succeed, but not one that leaves the way in open.
func (t Target) checkNothingToDelete(spec Spec, role *found, d *decision) error {
	for _, grant := range role.document.Grants(t.providerARN(), t.Audiences) {
		if len(spec.subjects) == 0 || overlaps(grant, spec.subjects) {
			return fmt.Errorf("it trusts %.300s; name that just as it is written or, if the statement is not irsad's, edit the policy with `aws iam update-assume-role-policy`", grant)
		}
	}
	d.warn("it stays, and has no trust of irsad's to remove for %s", t.IssuerURL)
	return nil
}

func (d *decision) warnOfOtherWayIn(doc document) {
	trust, _ := policy.Parse(doc.with(d.after)) // it is made of what was parsed
	for _, subject := range lists.Without(d.before.subjects, d.after.subjects...) {
		if trust.Admits(d.before.providerARN, subject, d.before.audiences).Verdict != policy.No {
			d.warn("what remains of its trust policy may still let in %s; see `irsad audit`", short(subject))
		}
	}
}

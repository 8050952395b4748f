package role

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/owner"
)

// DefaultTrustLimit is IAM's quota for a trust policy, unless it was raised.
const DefaultTrustLimit = 2048

// revokedSessions is the inline policy that ends stolen sessions. Pruning it would revive them.
const revokedSessions = "AWSRevokeOlderSessions"

// A Target is the cluster's identity in one account.
type Target struct {
	Account                session.Account
	IssuerURL, ClusterName string
	Audiences              []string
}

func (t Target) providerARN() string {
	return t.Account.ProviderARN(strings.TrimPrefix(t.IssuerURL, "https://"))
}

// Options say how far creating may go.
type Options struct {
	// Adopt allows joining a role that irsad did not create for this cluster.
	Adopt bool
	// Overwrite allows replacing an annotation that names another role.
	Overwrite bool
	// Prune removes the subjects and policies that a Spec lacks.
	Prune      bool
	TrustLimit int
}

// found is a role that exists.
type found struct {
	iam.RoleState
	permissions iam.Permissions
	document    document
}

func (f *found) isOwned() bool { return f.Tag(owner.Managed) == owner.Created }

// A decision is what becomes of one role.
type decision struct {
	arn    string
	change iam.RoleChange
	// before and after are this cluster's statement.
	before, after statement
	warnings      []string
}

func (d *decision) warn(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

func (t Target) decideCreate(spec Spec, role *found, o Options) (d decision, err error) {
	wanted := statement{providerARN: t.providerARN(), subjects: spec.subjects, audiences: lists.SortedUnion(t.Audiences)}
	if err := checkSubjects(wanted); err != nil {
		return d, err
	}
	if err := checkARN(spec, role); err != nil {
		return d, err
	}
	if role == nil {
		d = t.decideNew(spec, wanted)
	} else if d, err = t.decideUpdate(spec, wanted, role, o); err != nil {
		return d, err
	}
	if size := len(d.change.Trust); size*5 > o.TrustLimit*4 {
		d.warn("its trust policy will have %d characters, and IAM's quota is %d; use a role per cluster, or have the quota raised and pass --trust-policy-limit", size, o.TrustLimit)
	}
	d.warnOfDenial(spec, role)
	if role != nil && role.document.AdmitsStrangers(wanted.providerARN, wanted.audiences).Verdict != policy.No {
		d.warn("its trust policy may already let in every ServiceAccount of the cluster; see `irsad audit`")
	}
	return d, nil
}

func checkSubjects(s statement) error {
	if len(s.subjects) == 0 {
		return errors.New("it is for no ServiceAccount; pass --service-account NAMESPACE/NAME")
	}
	trust, err := policy.Parse(document{}.with(s))
	if err == nil && trust.AdmitsStrangers(s.providerARN, s.audiences).Verdict != policy.No {
		return errors.New("the wildcards would let every ServiceAccount take it; name a namespace, as in shop/*")
	}
	return err
}

func checkARN(spec Spec, role *found) error {
	switch {
	case spec.arn == "":
		return nil
	case role == nil:
		return fmt.Errorf("%s is not in the caller's account; choose the account with --aws-profile, or give a bare name", spec.arn)
	case role.ARN != spec.arn:
		return fmt.Errorf("in the caller's account it is %s, not %s; mend the ARN, or choose the account with --aws-profile", role.ARN, spec.arn)
	}
	return nil
}

func (t Target) arnOf(spec Spec) string {
	return cmp.Or(spec.arn, "arn:"+t.Account.Partition+":iam::"+t.Account.ID+":role"+cmp.Or(spec.path, "/")+spec.name)
}

func (t Target) decideNew(spec Spec, wanted statement) decision {
	tags := []iam.Tag{{Key: owner.Managed, Value: owner.Created}, {Key: owner.Issuer, Value: t.IssuerURL}}
	if t.ClusterName != "" {
		tags = append(tags, iam.Tag{Key: owner.ClusterName, Value: t.ClusterName})
	}
	return decision{arn: t.arnOf(spec), after: wanted, change: iam.RoleChange{
		Create: true, Path: cmp.Or(spec.path, "/"), Trust: document{}.with(wanted), Boundary: spec.boundary,
		Description: spec.description, MaxSessionSeconds: spec.maxSessionSeconds, Tags: append(tags, spec.tags...), Add: spec.permissions,
	}}
}

func (t Target) decideUpdate(spec Spec, wanted statement, role *found, o Options) (decision, error) {
	doc := role.document
	d := decision{arn: role.ARN, before: doc.ours, after: wanted, change: settingsChange(spec, role)}
	extra := extraPermissions(spec.permissions, role.permissions)
	if o.Prune && role.isOwned() {
		d.change.Remove = extra
	}
	changesSettings := len(describeSettings(d.change)) > 0
	if !o.Prune {
		d.after.subjects, d.after.audiences = lists.SortedUnion(doc.ours.subjects, wanted.subjects), lists.SortedUnion(doc.ours.audiences, wanted.audiences)
	}
	if len(doc.ours.subjects) == 0 && doc.admitsAll(wanted) {
		d.after = d.before // someone else's statement does the job
	}
	if len(describeTrust(d.before, d.after)) > 0 {
		d.change.Trust = doc.with(d.after)
	}

	isJoined := role.Tag(owner.Issuer) == t.IssuerURL || len(doc.ours.subjects) > 0
	switch {
	case spec.path != "" && spec.path != role.Path:
		return d, fmt.Errorf("it has the path %s, and IAM cannot move a role; leave out the path, or use another name", role.Path)
	case doc.isEdited && (d.change.Trust != "" || o.Prune):
		return d, doc.checkUnedited()
	case !role.isOwned() && changesSettings:
		return d, fmt.Errorf("irsad did not create it, so it adds a trust statement and will not %s; leave that out, or use another name", describeSettings(d.change)[0])
	case !role.isOwned() && d.change.Trust != "" && !o.Adopt:
		return d, errors.New("it exists, and irsad did not create it; pass --adopt to give this cluster's ServiceAccounts all that it may do, or use another name")
	case role.isOwned() && !isJoined && (changesSettings || d.change.Trust != "") && !o.Adopt:
		return d, fmt.Errorf("it was created for another cluster, %s; pass --adopt to share it, or use another name", role.Tag(owner.Issuer))
	}
	if changesSettings && len(doc.others) > 0 {
		d.warn("its trust policy has other statements, and whoever they let in gets the new policies and settings too")
	}
	if kept := describeKept(lists.Without(d.after.subjects, wanted.subjects...), extra); role.isOwned() && !o.Prune && kept != "" {
		d.warn("it keeps %s; --prune removes what you did not list", kept)
	}
	return d, nil
}

// settingsChange is what the role lacks of a Spec, but for trust.
func settingsChange(spec Spec, role *found) (c iam.RoleChange) {
	c.Add.PolicyARNs = lists.Without(spec.permissions.PolicyARNs, role.permissions.PolicyARNs...)
	c.Add.Inline = slices.DeleteFunc(slices.Clone(spec.permissions.Inline), func(wanted iam.InlinePolicy) bool {
		return slices.ContainsFunc(role.permissions.Inline, func(has iam.InlinePolicy) bool {
			return strings.EqualFold(has.Name, wanted.Name) && isSamePolicy(has.Document, wanted.Document)
		})
	})
	c.Tags = slices.DeleteFunc(slices.Clone(spec.tags), func(wanted iam.Tag) bool {
		return slices.ContainsFunc(role.Tags, func(has iam.Tag) bool { return strings.EqualFold(has.Key, wanted.Key) && has.Value == wanted.Value })
	})
	if spec.boundary != role.Boundary {
		c.Boundary = spec.boundary
	}
	text, seconds := cmp.Or(spec.description, role.Description), cmp.Or(spec.maxSessionSeconds, role.MaxSessionSeconds)
	if text != role.Description || seconds != role.MaxSessionSeconds {
		c.Description, c.MaxSessionSeconds = text, cmp.Or(seconds, 3600)
	}
	return c
}

func extraPermissions(wanted, has iam.Permissions) iam.Permissions {
	return iam.Permissions{
		PolicyARNs: lists.Without(has.PolicyARNs, wanted.PolicyARNs...),
		Inline: slices.DeleteFunc(slices.Clone(has.Inline), func(p iam.InlinePolicy) bool {
			return p.Name == revokedSessions || slices.ContainsFunc(wanted.Inline, func(w iam.InlinePolicy) bool { return strings.EqualFold(w.Name, p.Name) })
		}),
	}
}

// warnOfDenial looks for a statement of someone else's that outweighs ours.
func (d *decision) warnOfDenial(spec Spec, role *found) {
	if role == nil || len(d.after.subjects) == 0 {
		return
	}
	trust, _ := policy.Parse(cmp.Or(d.change.Trust, role.Trust)) // one was parsed before, and the other is made of it
	for _, subject := range spec.subjects {
		if verdict := trust.Admits(d.after.providerARN, subject, d.after.audiences); verdict.Verdict != policy.Yes {
			d.warn("STS may still refuse %s: %s", short(subject), verdict.Why)
		}
	}
}

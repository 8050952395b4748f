package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/shell"
)

// unnamedIssuer stands for that of an API server that would not say.
const unnamedIssuer = "an issuer that it would not name"

func (sa serviceAccount) subject() string {
	return policy.ServiceAccountPrefix + sa.Namespace + ":" + sa.Name
}

// judgeCluster compares ServiceAccounts with trust policies for the cluster's own provider alone, which may be nil.
func (r *Report) judgeCluster(f facts, own *provider, roles []*role) {
	if f.cluster == nil {
		r.Skipped = append(r.Skipped, "ServiceAccounts and their annotations: "+f.noCluster)
		return
	}
	if own == nil {
		r.Skipped = append(r.Skipped, fmt.Sprintf("trust policies against ServiceAccounts: the cluster signs as %.300s, and this account has no provider for that", f.cluster.issuerURL))
	} else {
		r.judgeAbsentAccounts(own, f.cluster.accounts)
	}
	byARN := map[string]*role{}
	for _, role := range roles {
		byARN[role.ARN] = role
	}
	for _, sa := range f.cluster.accounts {
		switch target := byARN[sa.roleARN]; {
		case sa.roleARN == "":
		case target == nil:
			r.judgeMissingRole(sa, f, roles)
		case own != nil && !target.isUnreadable:
			r.judgeAnnotation(sa, target, own)
		}
	}
}

func (r *Report) judgeAbsentAccounts(own *provider, accounts []serviceAccount) {
	subjects := make([]string, len(accounts))
	for i, sa := range accounts {
		subjects[i] = sa.subject()
	}
	for _, role := range own.roles {
		for _, grant := range role.policy.Grants(own.arn, own.audiences(role)) {
			if grant.CanMatch() && grant.Verdict != policy.No && !slices.ContainsFunc(subjects, grant.Covers) {
				r.add(Warn, "serviceaccount.missing", role.ARN, "create the ServiceAccount, or take it out of the trust policy",
					"it trusts %.300q, and the cluster has no such ServiceAccount; whoever creates one gets the role", grant)
			}
		}
	}
}

func (r *Report) judgeMissingRole(sa serviceAccount, f facts, roles []*role) {
	name := sa.roleARN[strings.LastIndex(sa.roleARN, "/")+1:]
	namesake := slices.IndexFunc(roles, func(r *role) bool { return strings.EqualFold(r.Name, name) })
	fix := "mend or remove the annotation, or run `irsad role create --overwrite-annotation --service-account " + shell.Quote(sa.String()) + "`"
	if namesake >= 0 {
		fix = "annotate it with " + roles[namesake].ARN + ", if that is the role it means"
	}
	switch {
	case !inject.IsRoleARN(sa.roleARN):
		r.add(Warn, "annotation.malformed", sa.String(), fix, "its annotation %.300q is not a role's ARN", sa.roleARN)
	case !strings.HasPrefix(sa.roleARN, "arn:"+f.account.Partition+":iam::"+f.account.ID+":"):
		r.add(CannotTell, "annotation.other-account", sa.String(), "audit that account too, with --aws-profile", "its role %.300s is not in this account", sa.roleARN)
	default:
		r.add(Warn, "annotation.missing-role", sa.String(), fix, "its role %.300s does not exist", sa.roleARN)
	}
}

func (r *Report) judgeAnnotation(sa serviceAccount, target *role, own *provider) {
	fix := "irsad doctor --service-account " + shell.Quote(sa.String())
	switch d := target.policy.Admits(own.arn, sa.subject(), own.audiences(target)); d.Verdict {
	case policy.No:
		r.add(Warn, "annotation.refused", sa.String(), fix, "its role %s does not trust it: %s", target.ARN, d.Why)
	case policy.CannotTell:
		r.add(CannotTell, "annotation.refused", sa.String(), fix, "its role %s may not trust it: %s", target.ARN, d.Why)
	case policy.Yes:
	}
}

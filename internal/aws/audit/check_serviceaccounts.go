package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/shell"
)

// unnamedIssuer takes the place of the issuer URL in messages if the API server did not report its issuer.
const unnamedIssuer = "an issuer that its API server did not report"

func (sa serviceAccount) subject() string {
	return policy.ServiceAccountPrefix + sa.Namespace + ":" + sa.Name
}

// checkCluster compares ServiceAccounts with the roles. own is the cluster's own provider, or nil if it has none.
func (r *Report) checkCluster(known facts, own *provider, roles []*role) {
	if known.cluster == nil {
		r.Skipped = append(r.Skipped, "ServiceAccounts and their annotations: "+known.noCluster)
		return
	}
	if own == nil {
		r.Skipped = append(r.Skipped, fmt.Sprintf("trust policies against ServiceAccounts: "+
			"the cluster signs as %.300s, and this account has no provider for that", known.cluster.issuerURL))
	} else {
		r.checkMissingServiceAccounts(own, known.cluster.accounts)
	}
	byARN := map[string]*role{}
	for _, role := range roles {
		byARN[role.ARN] = role
	}
	for _, sa := range known.cluster.accounts {
		target := byARN[sa.roleARN]
		switch {
		case sa.roleARN == "":
		case target == nil:
			r.checkMissingRole(sa, known, roles)
		case own != nil && !target.isUnreadable:
			r.checkAnnotation(sa, target, own)
		}
	}
}

func (r *Report) checkMissingServiceAccounts(own *provider, accounts []serviceAccount) {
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

func (r *Report) checkMissingRole(sa serviceAccount, known facts, roles []*role) {
	name := sa.roleARN[strings.LastIndex(sa.roleARN, "/")+1:]
	sameName := slices.IndexFunc(roles, func(r *role) bool { return strings.EqualFold(r.Name, name) })
	fix := "fix or remove the annotation, or run `irsad role create --overwrite-annotation --service-account " +
		shell.Quote(sa.String()) + "`"
	if sameName >= 0 {
		fix = "annotate it with " + roles[sameName].ARN + ", if that is the role it means"
	}
	switch {
	case !inject.IsRoleARN(sa.roleARN):
		r.add(Warn, "annotation.malformed", sa.String(), fix, "its annotation %.300q is not a role's ARN", sa.roleARN)
	case !strings.HasPrefix(sa.roleARN, "arn:"+known.account.Partition+":iam::"+known.account.ID+":"):
		r.add(CannotTell, "annotation.other-account", sa.String(), "audit that account too, with --aws-profile",
			"its role %.300s is not in this account", sa.roleARN)
	default:
		r.add(Warn, "annotation.missing-role", sa.String(), fix, "its role %.300s does not exist", sa.roleARN)
	}
}

func (r *Report) checkAnnotation(sa serviceAccount, target *role, own *provider) {
	fix := "irsad doctor --service-account " + shell.Quote(sa.String())
	decision := target.policy.Admits(own.arn, sa.subject(), own.audiences(target))
	switch decision.Verdict {
	case policy.No:
		r.add(Warn, "annotation.refused", sa.String(), fix, "its role %s does not trust it: %s", target.ARN, decision.Why)
	case policy.CannotTell:
		r.add(CannotTell, "annotation.refused", sa.String(), fix, "its role %s may not trust it: %s", target.ARN, decision.Why)
	case policy.Yes:
	}
}

package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/shell"
)

func (c *checker) checkRoleExists(ctx context.Context) Check {
	if !inject.IsRoleARN(c.role) {
		return skip(noRole)
	}
	if _, err := c.callerAccount(ctx); err != nil {
		return skipForAWSError(err)
	}
	role, err := iam.Directory{Client: c.AWS.IAM()}.Role(ctx, path.Base(c.role))
	if err != nil {
		return skipForAWSError(err)
	}
	if role == nil {
		return c.explainMissingRole()
	}
	c.trustPolicy = role.Trust
	if role.ARN != c.role && c.isRoleSecret() {
		return warn("the role's ARN has another path or case than %s, which STS may refuse", c.role).withFix("Use the role's exact ARN.")
	}
	if role.ARN != c.role {
		return warn("the role's ARN is %s, not %s; STS may refuse a wrong path or case", role.ARN, c.role).withFix("Use the role's exact ARN.")
	}
	return pass("%s", c.role)
}

func (c *checker) explainMissingRole() Check {
	check := fail("there is no role %s; check the spelling before you create it, because a new role has no permissions", c.role)
	document := c.policyAllowingToken(policy.Policy{})
	if document == "" {
		return check.withFix("Correct the role's name, or create the role, for example with `irsad role create`.")
	}
	_, pathAndName, _ := strings.Cut(c.role, ":role")
	rolePath, name := path.Split(pathAndName)
	return check.withFixf("%s iam create-role --role-name=%s --path %s --assume-role-policy-document %s",
		c.Tools.AWS, shell.Quote(name), shell.Quote(rolePath), shell.Quote(document))
}

// policyAllowingToken returns existing with one more statement, which allows exactly this subject and audience.
// It returns "" if there is no safe statement, as when IAM would read part of a claim as a wildcard or a policy variable.
func (c *checker) policyAllowingToken(existing policy.Policy) string {
	namespaceAndName, isServiceAccount := strings.CutPrefix(c.subject(), policy.ServiceAccountPrefix)
	namespace, name, _ := strings.Cut(namespaceAndName, ":")
	hasSpecialCharacters := strings.ContainsAny(c.subject()+c.audience, "*?$")
	if !isServiceAccount || name == "" || c.providerARN == "" || !c.isAudienceSafeForIAM() || hasSpecialCharacters || c.isRoleSecret() {
		return ""
	}
	strict := policy.StrictTrust(c.providerARN, policy.Subject{Namespace: namespace, Name: name}, []string{c.audience})
	added, _ := policy.Parse(string(strict)) // A policy that irsad has generated always parses.
	existing.Version = cmp.Or(existing.Version, added.Version)
	existing.Statements = slices.Concat(existing.Statements, added.Statements)
	return existing.Encode()
}

const fixSeeExchange = "See the result of sts.exchange, which asks STS itself."

func (c *checker) checkTrustPolicy(context.Context) Check {
	switch {
	case !inject.IsRoleARN(c.role):
		return skip(noRole)
	case c.trustPolicy == "":
		return skip(roleNotRead)
	case c.subject() == "":
		return skip(noServiceAccount)
	case c.providerARN == "":
		return skip(noProvider)
	case c.isGuessedAudienceUnlisted():
		return skip(noAudience)
	}
	trust, err := policy.Parse(c.trustPolicy)
	if err != nil {
		return warn("cannot tell: the policy %v", err).withFix(fixSeeExchange)
	}
	decision := trust.Evaluate(policy.Request{ProviderARN: c.providerARN, Subject: c.subject(), Audience: c.audience, Choices: c.choices()})
	if decision.Verdict == policy.No && trust.Admits(c.providerARN, c.subject(), []string{c.audience}).Verdict != policy.No {
		return c.explainRefusedChoice(decision)
	}
	if decision.Verdict == policy.CannotTell {
		return warn("cannot tell: %s", decision.Why).withFix(fixSeeExchange)
	}
	if decision.Verdict == policy.No {
		check := fail("%s", decision.Why)
		document := c.policyAllowingToken(trust)
		if decision.IsExplicit || document == "" { // One more Allow statement cannot override an explicit Deny.
			return check.withFix("Change that statement of the role's trust policy.")
		}
		check.Detail += "; the fix keeps the present statements, and adds one for exactly this ServiceAccount"
		return check.withFixf("%s iam update-assume-role-policy --role-name=%s --policy-document %s",
			c.Tools.AWS, shell.Quote(path.Base(c.role)), shell.Quote(document))
	}
	c.isTokenTrusted = true
	if whoElse := trust.WhoElse(c.providerARN, lists.Union(c.provider.ClientIDs, []string{c.audience})); whoElse != "" {
		return warn("the trust policy allows %.300s, but also %s", c.subject(), whoElse).
			withFix("Name the ServiceAccounts in a condition on the sub claim. `irsad audit` lists all roles that are too open.")
	}
	return pass("the trust policy allows %.300s", c.subject())
}

// choices returns what the pod's SDK tells STS besides the token, as far as doctor knows and may print it.
func (c *checker) choices() policy.Choices {
	choices := policy.Choices{}
	if c.workload == nil || c.pod == nil {
		return choices
	}
	if !c.workload.identity.SessionName.From.IsSecret {
		choices[policy.SessionName] = c.sessionName()
	}
	if regions := c.workload.Regions(); len(regions) > 0 && !regions[0].From.IsSecret {
		choices[policy.Region] = regions[0].Text
	}
	return choices
}

// sessionName returns the pod's own, because a trust policy may test it. An SDK that is given none makes one up, as doctor does.
func (c *checker) sessionName() string {
	if c.pod == nil || c.workload == nil || c.workload.identity.SessionName.From.IsSecret {
		return ownSessionName
	}
	if name := c.workload.identity.SessionName.Text; policy.IsSessionName(name) {
		return name
	}
	return ownSessionName
}

const ownSessionName = "irsad-doctor"

// explainRefusedChoice is for a policy that trusts the ServiceAccount, but not with the pod's session name or region.
func (c *checker) explainRefusedChoice(decision policy.Decision) Check {
	why := strings.ReplaceAll(decision.Why, strconv.Quote(ownSessionName), "a name that the SDK makes up")
	return fail("the trust policy refuses the pod's session name or region: %s", why).
		withFix("Set AWS_ROLE_SESSION_NAME or AWS_REGION in the pod as the policy requires, or remove that condition.")
}

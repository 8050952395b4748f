package doctor

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/shell"
)

func (e *exam) checkServiceAccount(context.Context) Check {
	switch name := e.ServiceAccount; {
	case name.Name == "":
		return skip("no ServiceAccount is named")
	case e.accountErr != nil:
		return skip("%v", e.accountErr)
	case e.account == nil:
		return fail("there is no ServiceAccount %s", name).withFix("%s -n %s create serviceaccount %s", e.Tools.Kubectl, name.Namespace, name.Name)
	default:
		return pass("%s", name)
	}
}

func (e *exam) annotate(role string) string {
	return e.Tools.Kubectl + " -n " + e.ServiceAccount.Namespace + " annotate --overwrite serviceaccount " + e.ServiceAccount.Name + " " +
		shell.Quote(e.Injection.AnnotationPrefix+"/role-arn="+role)
}

func (e *exam) checkRoleNamed(context.Context) Check {
	actual := cmp.Or(e.workload.role(), e.annotation("role-arn"))
	switch {
	case e.workload.usesConfigFile() && e.RoleARN != "" && cmp.Or(e.workload.role(), e.RoleARN) != e.RoleARN:
		return fail("expected the role %s, but the pod's config file has %s", e.RoleARN, actual).withFix("Correct role_arn in that file.")
	case e.workload.usesConfigFile():
		return skip("the pod's role is in its config file")
	case e.workload.hidesRole():
		return warn("cannot tell the pod's role, as it comes from a ConfigMap, a Secret or another variable").withFix("Pass it as --role-arn.")
	case e.account == nil && actual == "":
		return skip("no ServiceAccount was read")
	case actual == "":
		return e.explainNoRole()
	case !inject.IsRoleARN(actual):
		check := fail("expected arn:aws:iam::ACCOUNT:role/NAME with an account of 12 digits, but the role is %.300q", actual)
		return check.withFix("%s", e.roleFix("Annotate the ServiceAccount with the role's whole ARN."))
	case e.RoleARN != "" && actual != e.RoleARN:
		return fail("expected the role %s, but pods get %s; if their template sets AWS_ROLE_ARN, correct it there", e.RoleARN, actual).withFix("%s", e.roleFix(""))
	case e.annotation("role-arn") != "" && actual != e.annotation("role-arn") && e.pod != nil:
		return warn("the pod has %s, but its ServiceAccount now has %.300q; unless its template sets AWS_ROLE_ARN, a new pod gets that", actual, e.annotation("role-arn")).withFix("%s", e.restart())
	}
	return pass("%s", actual)
}

func (e *exam) roleFix(otherwise string) string {
	switch {
	case e.RoleARN == "":
		return otherwise
	case e.annotation("role-arn") == e.RoleARN && e.pod != nil:
		return e.restart()
	}
	return e.annotate(e.RoleARN)
}

func (e *exam) explainNoRole() Check {
	key := e.Injection.AnnotationPrefix + "/role-arn"
	check := fail("the ServiceAccount %s has no annotation %s", e.ServiceAccount, key)
	for _, other := range slices.Sorted(maps.Keys(e.account.Annotations)) {
		if value := strings.TrimSpace(e.account.Annotations[other]); inject.IsRoleARN(value) || other != key && levenshtein.ComputeDistance(other, key) <= 3 {
			check.Detail += ", but has " + quoted(other)
			return check.withFix("%s", e.annotate(cmp.Or(e.RoleARN, value)))
		}
	}
	if e.pod != nil && e.pod.Annotations[key] != "" {
		check.Detail += "; the pod has it, where it means nothing"
		return check.withFix("%s", e.annotate(e.pod.Annotations[key]))
	}
	if e.RoleARN != "" && e.pod == nil {
		check.Status, check.Detail = Warn, check.Detail+", so only pods that are wired by hand get the role"
	}
	return check.withFix("%s", e.roleFix("Make a role and annotate the ServiceAccount with `irsad role create`, or run this again with --role-arn."))
}

func (e *exam) checkRoleExists(ctx context.Context) Check {
	if !inject.IsRoleARN(e.role) {
		return skip("no role is known; pass --role-arn")
	}
	if _, err := e.enterAccount(ctx); err != nil {
		return skipFor(err)
	}
	found, err := iam.Directory{Client: e.AWS.IAM()}.Role(ctx, path.Base(e.role))
	switch {
	case err != nil:
		return skipFor(err)
	case found == nil:
		return e.explainNoSuchRole()
	}
	if e.trustPolicy = found.Trust; found.ARN != e.role {
		return warn("the role's ARN is %s, not %s; STS may refuse a wrong path or case", found.ARN, e.role).withFix("Use the role's own ARN.")
	}
	return pass("%s", e.role)
}

func (e *exam) explainNoSuchRole() Check {
	check := fail("there is no role %s; check the spelling, as a new one has no permissions", e.role)
	document := e.mendedPolicy(policy.Policy{})
	if document == "" {
		return check.withFix("Create it, as with `irsad role create`, or correct its name.")
	}
	_, resource, _ := strings.Cut(e.role, ":role")
	rolePath, name := path.Split(resource)
	return check.withFix("%s iam create-role --role-name=%s --path %s --assume-role-policy-document %s", e.Tools.AWS, shell.Quote(name), shell.Quote(rolePath), shell.Quote(document))
}

// mendedPolicy adds a statement for exactly this subject and audience. It is "" where a token's text would be a pattern or a variable in it.
func (e *exam) mendedPolicy(existing policy.Policy) string {
	name, isAccount := strings.CutPrefix(e.subject(), policy.ServiceAccountPrefix)
	namespace, name, _ := strings.Cut(name, ":")
	if !isAccount || name == "" || e.providerARN == "" || !e.mayTrustAudience() || strings.ContainsAny(e.subject()+e.audience, "*?$") {
		return ""
	}
	added, _ := policy.Parse(string(policy.StrictTrust(e.providerARN, policy.Subject{Namespace: namespace, Name: name}, []string{e.audience}))) // irsad's own
	existing.Version, existing.Statements = cmp.Or(existing.Version, added.Version), slices.Concat(existing.Statements, added.Statements)
	return existing.Encode()
}

func (e *exam) checkTrust(context.Context) Check {
	if e.trustPolicy == "" || e.subject() == "" || e.providerARN == "" {
		return skip("it takes the role, the issuer and a subject")
	}
	if e.hasWrongGuess() {
		return skip(unknownAudience)
	}
	parsed, err := policy.Parse(e.trustPolicy)
	if err != nil {
		return warn("cannot tell: the policy %v", err).withFix("See what sts.exchange says.")
	}
	request := policy.Request{ProviderARN: e.providerARN, Subject: e.subject(), Audience: e.audience}
	switch decision := parsed.Evaluate(request); {
	case decision.Verdict == policy.CannotTell:
		return warn("cannot tell: %s", decision.Why).withFix("See what sts.exchange says.")
	case decision.Verdict == policy.No && (decision.IsExplicit || e.mendedPolicy(parsed) == ""):
		return fail("%s", decision.Why).withFix("Change that statement of the role's trust policy.")
	case decision.Verdict == policy.No:
		return fail("%s", decision.Why).
			withFix("%s iam update-assume-role-policy --role-name=%s --policy-document %s", e.Tools.AWS, shell.Quote(path.Base(e.role)), shell.Quote(e.mendedPolicy(parsed)))
	}
	if parsed.AdmitsStrangers(e.providerARN, []string{e.audience}).Verdict == policy.Yes {
		return warn("it allows %.300s, and every other ServiceAccount of the cluster", e.subject()).withFix("Add a condition on sub; `irsad audit` finds such roles.")
	}
	return pass("it allows %.300s", e.subject())
}

func (e *exam) checkExchange(ctx context.Context) Check {
	switch {
	case len(e.tokens) == 0 || !inject.IsRoleARN(e.role):
		return skip("it takes a token and a role")
	case e.hasWrongGuess():
		return skip(unknownAudience)
	case inject.PartitionClash(e.role, cmp.Or(e.AWS.Region(), "us-east-1")) != "":
		return skip("the role is in another partition than this machine's region; pass --region")
	}
	var tried []string
	for _, t := range e.tokens {
		if slices.Contains(tried, t.KeyID) {
			continue
		}
		tried = append(tried, t.KeyID)
		if err := e.AWS.TryRole(ctx, e.role, "irsad-doctor", strings.TrimSpace(t.secret)); err != nil {
			refusal, _, _ := strings.Cut(strings.ReplaceAll(plan.Message(err), strings.TrimSpace(t.secret), "TOKEN"), "); ")
			return fail("%.1000s)", strings.TrimSuffix(refusal, ")")).withFix("%s", exchangeFix(session.ErrorCode(err)))
		}
	}
	return pass("STS gives the token %s. A program that still fails does not use the SDK's own credential chain, or keeps its first token", e.role)
}

func exchangeFix(code string) string {
	switch code {
	case "":
		return "Check the way from this machine to STS, and HTTPS_PROXY if there is a proxy."
	case "AccessDenied":
		return "The role is absent, or its trust policy refuses. See to the trust checks that were skipped or warned. A change takes IAM some seconds."
	case "RegionDisabledException":
		return "Activate STS in that region, or use another."
	}
	return "See to the checks that were skipped or warned. If there are none, STS has cached an older JWKS, or something lets this machine reach the issuer and keeps AWS out."
}

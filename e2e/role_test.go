package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/e2e/lab"
)

const (
	roleReadPolicy = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow",` +
		` "Action": "s3:GetObject", "Resource": "arn:aws:s3:::a+b/*"}]}`
	roleForEC2 = `{"Sid":"Nodes","Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"},"Action":"sts:AssumeRole"}`
)

// newPublishedScenario returns a scenario with a published issuer, and no cluster.
func newPublishedScenario(t *testing.T) (*scenario, *lab.SigningKey) {
	t.Helper()
	s := newScenario(t, moto...).inBucket()
	key := s.withKey()
	s.irsad("apply").succeeds()
	return s, key
}

func (s *scenario) roleARN(name string) string { return "arn:aws:iam::" + s.ID + ":role/" + name }

func (s *scenario) roleByHand(name string, statements ...string) string {
	document := `{"Version":"2012-10-17","Statement":[` + strings.Join(statements, ",") + `]}`
	return *must(s.IAM.CreateRole(s.Context(), &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &document})).Role.Arn
}

// roleTrust returns a role's trust policy, or "" if there is no such role.
func (s *scenario) roleTrust(name string) string {
	out, err := s.IAM.GetRole(s.Context(), &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		contains(s.T, err.Error(), "NoSuchEntity")
		return ""
	}
	return must(url.PathUnescape(*out.Role.AssumeRolePolicyDocument))
}

func (s *scenario) signToken(key *lab.SigningKey, account, audience string) string {
	now := time.Now().Unix()
	return key.Sign(fmt.Sprintf(`{"iss":%q,"sub":"system:serviceaccount:%s","aud":[%q],"iat":%d,"nbf":%[4]d,"exp":%d}`,
		s.issuer, strings.Replace(account, "/", ":", 1), audience, now, now+3600))
}

// roleAdmits checks that STS gives the role to the ServiceAccount admitted, unless that is "", and to none of refused.
func (s *scenario) roleAdmits(key *lab.SigningKey, role, admitted string, refused ...string) {
	s.Helper()
	if admitted != "" {
		if err := s.exchange(s.STS, s.roleARN(role), s.signToken(key, admitted, "sts.amazonaws.com")); err != nil {
			s.Errorf("%s refuses %s: %v", role, admitted, err)
		}
	}
	for _, account := range refused {
		contains(s.T, fmt.Sprint(s.exchange(s.STS, s.roleARN(role), s.signToken(key, account, "sts.amazonaws.com"))), "AccessDenied")
	}
}

func (s *scenario) createManagedPolicy(name string) string {
	return *must(s.IAM.CreatePolicy(s.Context(), &iam.CreatePolicyInput{PolicyName: &name, PolicyDocument: new(roleReadPolicy)})).Policy.Arn
}

// policyFromDocs returns the first policy on a page of the docs, so that the page cannot fall out of date.
func policyFromDocs(page string) string {
	return regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(string(read(filepath.Join("..", "docs", "tasks", page))))[1]
}

func TestRoleFromCreateToDelete(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	cluster, apiProxy := s.ownCluster(theLab.NewECKey())
	s.irsad("apply").succeeds()
	s.Restrict(policyFromDocs("roles.md"))
	bare := s.another()
	managed := s.createManagedPolicy("managed")
	arn := s.roleARN("k8s/shop.api")
	create := []string{"role", "create", "--service-account", "shop/api",
		"--policy-arn", managed, "--policy-file", theLab.File("reads.json", []byte(roleReadPolicy)),
		"--permissions-boundary", managed, "--path", "k8s", "--tag", "team=shop", "--max-session-duration", "2h", "--description", "The API"}
	annotation := func(name string) string {
		account := cluster.MustCall(http.MethodGet, "/api/v1/namespaces/shop/serviceaccounts/"+name, "")
		return decode[corev1.ServiceAccount](t, account).Annotations["eks.amazonaws.com/role-arn"]
	}

	s.TakeCalls()
	bare.irsad(create...).fails("the namespace shop does not exist")
	cluster.CreateNamespace("shop")
	cluster.CreateServiceAccount("shop", "other")
	bare.irsad(append(create, "--plan")...).
		succeeds("+ role "+arn, "trust shop/api", "+ serviceaccount shop/api", "Helm refuses", "Nothing was changed")
	s.wroteNothing()
	bare.irsad(create...).succeeds("Created the role "+arn, "Created the serviceaccount").neverSays("Warning")
	equal(t, "the annotation", annotation("api"), arn)
	made := must(s.IAM.GetRole(t.Context(), &iam.GetRoleInput{RoleName: new("shop.api")})).Role
	equal(t, "the settings", fmt.Sprint(*made.PermissionsBoundary.PermissionsBoundaryArn,
		*made.MaxSessionDuration, *made.Description, len(made.Tags)), fmt.Sprint(managed, 7200, "The API", 3))
	equal(t, "the ServiceAccount's exchange", s.exchange(s.STS, arn, cluster.Token("shop", "api", "sts.amazonaws.com")), nil)
	contains(t, fmt.Sprint(s.exchange(s.STS, arn, cluster.Token("shop", "other", "sts.amazonaws.com"))), "AccessDenied")

	cluster.MustKubectl("-n", "shop", "run", "stale", "--image=x", `--overrides={"spec":{"serviceAccountName":"api"}}`)
	cluster.MustKubectl("-n", "shop", "run", "fresh", "--image=x",
		`--overrides={"spec":{"serviceAccountName":"api"}}`, "--env=AWS_ROLE_ARN="+arn)
	s.TakeCalls()
	apiProxy.Writes.Store(0)
	bare.irsad(create...).succeeds("No changes.", "kubectl -n shop delete pod stale").neverShows("fresh")
	bare.irsad("role", "create", "second", "--service-account", "shop/api").fails("names the role", "--overwrite-annotation")
	bare.irsad("role", "delete", "shop.api").fails("- role "+arn, "nothing was changed")
	s.wroteNothing()
	equal(t, "writes to the cluster", apiProxy.Writes.Load(), 0)

	elsewhere := s.another("--issuer-url", "https://elsewhere.example.com")
	elsewhere.irsad("role", "create", "shop.api", "--service-account", "shop/api", "--adopt").succeeds("check --context")
	elsewhere.irsad("role", "delete", "shop.api", "--yes").succeeds("its annotations with " + arn + " stay")
	equal(t, "the annotation, once another cluster has left the role", annotation("api"), arn)

	bare.irsad("role", "create", "second", "--service-account", "shop/other").succeeds()
	bare.irsad("role", "delete", "--service-account", "shop/other", "--yes").fails("give the role's name")
	bare.irsad("role", "create", "shop.api", "--service-account", "shop/other", "--overwrite-annotation", "--description", "Both").
		succeeds("in place of", "--prune")
	equal(t, "the replaced annotation", annotation("other"), arn)
	bare.irsad("role", "list", "--service-account", "shop/api").succeeds("shop/api,shop/other  yes").neverShows("second")
	bare.irsad("role", "delete", "second", "--yes").succeeds("Deleted the role")
	equal(t, "another role's annotation", annotation("other"), arn)

	cluster.MustKubectl("-n", "shop", "delete", "serviceaccount", "other")
	cluster.CreateServiceAccount("default", "lost")
	cluster.MustKubectl("-n", "default", "annotate", "serviceaccount", "lost", "eks.amazonaws.com/role-arn="+s.roleARN("gone"))
	s.Restrict(policyFromDocs("audit.md"))
	bare.irsad("audit").succeeds("this cluster", "annotation.missing-role  default/lost",
		`trusts "shop/other"`, "0 fail, 0 cannot tell, 2 warn")
	s.Restrict(policyFromDocs("roles.md"))

	bare.irsad("role", "delete", "shop.api", "--yes").succeeds("Deleted the role "+arn, "delete pod fresh").neverShows("stale")
	equal(t, "what is left", s.roleTrust("shop.api")+annotation("api"), "")
	bare.irsad("role", "delete", "shop.api").succeeds("there is none of that name", "No changes.")
}

func TestRoleOfSomeoneElseIsOnlyJoined(t *testing.T) {
	s, key := newPublishedScenario(t)
	arn, managed := s.roleByHand("legacy", roleForEC2), s.createManagedPolicy("managed")
	before := s.roleTrust("legacy")
	join := []string{"role", "create", "--role-arn", arn, "--service-account", "shop/api-*"}

	s.TakeCalls()
	s.irsad(join...).fails("irsad did not create it", "--adopt")
	s.irsad(append(join, "--adopt", "--policy-arn", managed)...).fails("will not attach")
	s.irsad("role", "create", "arn:aws:iam::999999999999:role/legacy", "--service-account", "shop/api", "--adopt").
		fails("in the caller's account it is " + arn)
	s.wroteNothing()

	s.irsad(append(join, "--adopt")...).succeeds("Updated the role")
	equal(t, "the writes", fmt.Sprint(s.TakeWrites()), "[iam:UpdateAssumeRolePolicy "+arn+"]")
	contains(t, s.roleTrust("legacy"), roleForEC2)
	s.roleAdmits(key, "legacy", "shop/api-1", "shop/web", "other/api-1")
	s.irsad(join...).succeeds("No changes.")
	s.irsad("role", "list").succeeds("shop/api-*        no     yes")

	s.irsad("role", "delete", "legacy", "--service-account", "shop/api-1", "--yes").fails("it trusts shop/api-*")
	s.irsad("role", "delete", "legacy", "--yes").succeeds("irsad did not create it")
	equal(t, "the trust policy", s.roleTrust("legacy"), before)
	s.roleAdmits(key, "legacy", "", "shop/api-1")
}

func TestRoleSharedByTwoClusters(t *testing.T) {
	s, key := newPublishedScenario(t)
	second := s.another("--bucket", s.name).underPrefix("second")
	secondKey := second.withKey()
	second.irsad("apply").succeeds()
	create := []string{"role", "create", "--service-account", "shop/api"}

	s.irsad(append(create, "--trust-policy-limit", "800")...).succeeds().neverSays("quota")
	second.irsad(create...).fails("created for another cluster", "--adopt")
	second.roleAdmits(secondKey, "shop.api", "", "shop/api")
	second.irsad(append(create, "--adopt", "--trust-policy-limit", "800")...).succeeds("IAM's quota is 800")
	s.roleAdmits(key, "shop.api", "shop/api")

	s.irsad("role", "delete", "shop.api", "--yes").succeeds("has other statements")
	s.roleAdmits(key, "shop.api", "", "shop/api")
	second.roleAdmits(secondKey, "shop.api", "shop/api", "shop/web")
	second.irsad("role", "delete", "shop.api", "--yes").succeeds("Deleted the role")
	equal(t, "the trust policy", s.roleTrust("shop.api"), "")
}

func TestRoleFileIsFinishedByASecondRun(t *testing.T) {
	s, key := newPublishedScenario(t)
	managed := s.createManagedPolicy("managed")
	file := func(text string) string { return theLab.File("roles.yaml", []byte(text)) }
	both := file("roles:\n- {name: a, service-account: [shop/api, shop/web], policy-arn: " +
		managed + "}\n- {name: b, service-account: shop/b}\n")

	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		if call.Action == "iam:AttachRolePolicy" {
			call.Refuse(w, http.StatusForbidden, "AccessDenied", "no")
		}
		return call.Action == "iam:AttachRolePolicy"
	})
	s.irsad("role", "create", "-f", both).fails("Stopped at the role", "allow the caller iam:AttachRolePolicy").neverSays("render permissions")
	s.Intercept(nil)
	type plan struct {
		Changes []struct {
			Details []string
			Done    bool
		}
	}
	done := decode[plan](t, s.irsad("role", "create", "-f", both, "-o", "json").succeeds().Stdout)
	equal(t, "the first role's change", fmt.Sprint(done.Changes[0]), "{[attach "+managed+"] true}")
	s.roleAdmits(key, "a", "shop/web", "shop/b")
	s.roleAdmits(key, "b", "shop/b", "shop/web")

	s.irsad("role", "create", "--prune", "-f", file("roles: [{name: a, service-account: shop/api}]")).
		succeeds("stop trusting shop/web", "detach "+managed)
	s.roleAdmits(key, "a", "shop/api", "shop/web")
	s.irsad("role", "create", "c", "--service-account", "shop/web", "--service-account", "shop/b").succeeds("trust shop/web", "trust shop/b")
	second := file("roles: [{name: d, service-account: shop/d, description: \"Cafe\u0301\"}]")
	s.irsad("role", "create", "-f", second, "-f", both, "--role-only").succeeds("set the description \"Caf\u00e9\"", "trust shop/web")
	s.irsad("role", "delete", "-f", both, "-f", second, "--yes").succeeds()
	equal(t, "what is left", s.roleNames(), []string{"c"})
}

func TestPruningKeepsTheOldPolicyUntilTheNewIsAttached(t *testing.T) {
	s := newScenario(t, moto...).with("--no-cluster", "--issuer-url", "https://oidc.example.com")
	old, next := s.createManagedPolicy("old"), s.createManagedPolicy("next")
	create := []string{"role", "create", "--service-account", "shop/api", "--prune", "--policy-arn"}
	attached := func() (arns []string) {
		listed := must(s.IAM.ListAttachedRolePolicies(t.Context(), &iam.ListAttachedRolePoliciesInput{RoleName: new("shop.api")}))
		for _, policy := range listed.AttachedPolicies {
			arns = append(arns, *policy.PolicyArn)
		}
		return arns
	}
	s.irsad(append(create, old)...).succeeds()
	s.irsad(append(create, next+"-misspelt")...).fails("Stopped at the role")
	equal(t, "the policies after a failure", attached(), []string{old})

	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		isFull := call.Action == "iam:AttachRolePolicy" && len(attached()) > 0
		if isFull {
			call.Refuse(w, http.StatusConflict, "LimitExceeded", "Cannot exceed quota for PoliciesPerRole: 1")
		}
		return isFull
	})
	s.irsad(append(create, next)...).succeeds()
	equal(t, "the policies of a role with no room for both", attached(), []string{next})
}

func TestRoleThatChangesAfterThePlanIsKept(t *testing.T) {
	s := newScenario(t, moto...).with("--no-cluster", "--issuer-url", "https://oidc.example.com")
	s.irsad("role", "create", "--service-account", "shop/api").succeeds("does not exist, so STS will refuse")
	shared := strings.Replace(s.roleTrust("shop.api"), `"Statement":[`, `"Statement":[`+roleForEC2+",", 1)
	s.Intercept(func(call lab.Call, _ http.ResponseWriter, r *http.Request) bool {
		if call.Action == "iam:ListInstanceProfilesForRole" {
			must(s.IAM.UpdateAssumeRolePolicy(r.Context(), &iam.UpdateAssumeRolePolicyInput{RoleName: new("shop.api"), PolicyDocument: &shared}))
		}
		return false
	})
	s.irsad("role", "delete", "shop.api", "--yes").fails("has changed since the plan")
	equal(t, "the trust policy", s.roleTrust("shop.api"), shared)
}

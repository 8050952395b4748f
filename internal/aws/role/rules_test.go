package role

import (
	"fmt"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/owner"
)

var testOptions = Options{Adopt: true, TrustLimit: DefaultTrustLimit}

func targetOf(n int) Target {
	return Target{
		Account: session.Account{Partition: "aws", ID: "111122223333"}, Audiences: []string{"sts.amazonaws.com"},
		IssuerURL: fmt.Sprintf("https://oidc.example.com/%045d", n),
	}
}

func specOf(t *testing.T, name, serviceAccount string) Spec {
	t.Helper()
	specs, err := Request{Name: name, ServiceAccounts: strings.Fields(serviceAccount)}.Specs()
	if err != nil {
		t.Fatal(err)
	}
	return specs[0]
}

func roleOf(t *testing.T, target Target, policy, managed string) *found {
	t.Helper()
	doc, err := parseDocument(policy, target.providerARN())
	if err != nil {
		t.Fatal(err)
	}
	return &found{document: doc, RoleState: iam.RoleState{Trust: policy, Tags: []iam.Tag{{Key: owner.Managed, Value: managed}}}}
}

func trustFor(target Target) string {
	return document{}.with(statement{target.providerARN(), []string{policy.ServiceAccountPrefix + "shop:api"}, target.Audiences})
}

func TestTwelveClustersOutgrowOneRole(t *testing.T) {
	text := trustFor(targetOf(1))
	for n := 2; n <= 12; n++ {
		d, err := targetOf(n).decideCreate(specOf(t, "r", "shop/api"), roleOf(t, targetOf(n), text, owner.Created), testOptions)
		if text = d.change.Trust; err != nil || (len(d.warnings) > 0) != (n >= 4) {
			t.Fatalf("with %d clusters and %d characters: %q, %v", n, len(text), d.warnings, err)
		}
	}
	parsed, _ := policy.Parse(text)
	for n := 1; n <= 12; n++ {
		for audience, want := range map[string]policy.Verdict{"sts.amazonaws.com": policy.Yes, "other": policy.No} {
			if got := parsed.Admits(targetOf(n).providerARN(), policy.ServiceAccountPrefix+"shop:api", []string{audience}); got.Verdict != want {
				t.Errorf("cluster %d with the audience %s: %+v", n, audience, got)
			}
		}
	}
}

func TestEditedStatementIsNotRewritten(t *testing.T) {
	target := targetOf(1)
	for _, edit := range [][2]string{
		{`"Condition":{`, `"Condition":{"IpAddress":{"aws:SourceIp":"192.0.2.0/24"},`},
		{`"sts:AssumeRoleWithWebIdentity"`, `["sts:AssumeRoleWithWebIdentity","sts:TagSession"]`},
		{`shop:api`, `shop:*`}, // idle under StringEquals, and a rewrite would wake it
		{`Allow`, `Deny`},
	} {
		role := roleOf(t, target, strings.Replace(trustFor(target), edit[0], edit[1], 1), owner.Created)
		_, createErr := target.decideCreate(specOf(t, "r", "shop/web"), role, testOptions)
		_, deleteErr := target.decideDelete(specOf(t, "r", ""), role)
		_, pruneErr := target.decideCreate(specOf(t, "r", "shop/api"), role, Options{Prune: true})
		if got := fmt.Sprint(createErr, deleteErr, pruneErr); strings.Count(got, "was edited") != 3 {
			t.Errorf("%s: got %s", edit[1], got)
		}
	}
	relisted := strings.NewReplacer(`"sts:AssumeRoleWithWebIdentity"`, `[ "sts:AssumeRoleWithWebIdentity" ]`, `"sts.amazonaws.com"`, `["sts.amazonaws.com"]`).Replace(trustFor(target))
	if d, err := target.decideCreate(specOf(t, "r", "shop/api"), roleOf(t, target, relisted, owner.Created), testOptions); err != nil || d.change.Trust != "" {
		t.Errorf("another spelling of the same: %+v, %v", d, err)
	}
}

func TestOnlyCreatedRolesAreDeleted(t *testing.T) {
	target := targetOf(1)
	for managed, isDeleted := range map[string]bool{owner.Created: true, owner.Adopted: false, "": false} {
		d, err := target.decideDelete(specOf(t, "r", ""), roleOf(t, target, trustFor(target), managed))
		left, _ := policy.Parse(d.change.Trust)
		if err != nil || d.change.Delete != isDeleted || !isDeleted && (len(left.Statements) != 1 || left.Statements[0].Allows) {
			t.Errorf("tagged %q: %+v, %v", managed, d.change, err)
		}
	}
}

func TestPruningKeepsRevokedSessionsRevoked(t *testing.T) {
	target := targetOf(1)
	role := roleOf(t, target, trustFor(target), owner.Created)
	role.permissions.Inline = []iam.InlinePolicy{{Name: revokedSessions}, {Name: "old"}}
	d, err := target.decideCreate(specOf(t, "r", "shop/api"), role, Options{Prune: true})
	if got := fmt.Sprint(describeSettings(d.change)); err != nil || got != "[delete the inline policy old]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNoRoleIsForEveryone(t *testing.T) {
	for pattern, isRefused := range map[string]bool{"*/*": true, "?*/**": true, "shop/*": false, "*/api": false} {
		if _, err := targetOf(1).decideCreate(specOf(t, "r", pattern), nil, testOptions); (err != nil) != isRefused {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestRoleThatIsOpenAlreadyIsNamed(t *testing.T) {
	target := targetOf(1)
	for subject, isOpen := range map[string]bool{"*:*": true, "shop:*": false} {
		theirs := document{}.with(statement{target.providerARN(), []string{policy.ServiceAccountPrefix + subject}, target.Audiences})
		role := roleOf(t, target, strings.Replace(theirs, `"irsad`, `"theirs`, 1), "")
		d, err := target.decideCreate(specOf(t, "r", "shop/api"), role, testOptions)
		if err != nil || strings.Contains(fmt.Sprint(d.warnings), "every ServiceAccount") != isOpen {
			t.Errorf("%s: %q, %v", subject, d.warnings, err)
		}
	}
}

func TestDeletingByAWildcardThatIsNotInThePolicyFails(t *testing.T) {
	target := targetOf(1)
	for pattern, isRefused := range map[string]bool{"shop/*": true, "mail/*": false} {
		if _, err := target.decideDelete(specOf(t, "r", pattern), roleOf(t, target, trustFor(target), owner.Created)); (err != nil) != isRefused {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestImpliedNamesDiffer(t *testing.T) {
	long, seen := "shop/"+strings.Repeat("a", 100), map[string]bool{}
	for _, serviceAccount := range []string{"a-b/c", "a/b-c", long + "1", long + "2"} {
		name := specOf(t, "", serviceAccount).name
		if seen[name] || !roleName.MatchString(name) {
			t.Errorf("%s gets the name %s", serviceAccount, name)
		}
		seen[name] = true
	}
}

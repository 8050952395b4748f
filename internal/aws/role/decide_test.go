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

func roleOf(t *testing.T, target Target, document, managed string) *existingRole {
	t.Helper()
	current, err := parseTrustPolicy(document, target.providerARN())
	if err != nil {
		t.Fatal(err)
	}
	state := iam.RoleState{Trust: document, Tags: []iam.Tag{{Key: owner.Managed, Value: managed}}}
	return &existingRole{RoleState: state, trustPolicy: current}
}

func trustFor(target Target) string {
	return trustPolicy{}.with(clusterTrust{target.providerARN(), []string{policy.ServiceAccountPrefix + "shop:api"}, target.Audiences})
}

func TestTwelveClustersOutgrowOneRole(t *testing.T) {
	text := trustFor(targetOf(1))
	for n := 2; n <= 12; n++ {
		d, err := targetOf(n).decideCreate(specOf(t, "r", "shop/api"), roleOf(t, targetOf(n), text, owner.Created), testOptions)
		text = d.change.Trust
		if err != nil || (len(d.warnings) > 0) != (n >= 4) {
			t.Fatalf("with %d clusters and %d characters: %q, %v", n, len(text), d.warnings, err)
		}
	}
	parsed, _ := policy.Parse(text)
	for n := 1; n <= 12; n++ {
		for audience, want := range map[string]policy.Verdict{"sts.amazonaws.com": policy.Yes, "other": policy.No} {
			got := parsed.Admits(targetOf(n).providerARN(), policy.ServiceAccountPrefix+"shop:api", []string{audience})
			if got.Verdict != want {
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
		{`shop:api`, `shop:*`}, // StringEquals takes the star literally. A rewrite would make it a wildcard.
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
	relisted := strings.NewReplacer(
		`"sts:AssumeRoleWithWebIdentity"`, `[ "sts:AssumeRoleWithWebIdentity" ]`,
		`"sts.amazonaws.com"`, `["sts.amazonaws.com"]`,
	).Replace(trustFor(target))
	d, err := target.decideCreate(specOf(t, "r", "shop/api"), roleOf(t, target, relisted, owner.Created), testOptions)
	if err != nil || d.change.Trust != "" {
		t.Errorf("another spelling of the same: %+v, %v", d, err)
	}
}

func TestOnlyCreatedRolesAreDeleted(t *testing.T) {
	target := targetOf(1)
	for managed, isDeleted := range map[string]bool{owner.Created: true, owner.Adopted: false, "": false} {
		d, err := target.decideDelete(specOf(t, "r", ""), roleOf(t, target, trustFor(target), managed))
		left, _ := policy.Parse(d.change.Trust)
		if err != nil || d.change.Delete != isDeleted || !isDeleted && (len(left.Statements) != 1 || left.Statements[0].Effect != policy.Deny) {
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
		theirs := trustPolicy{}.with(clusterTrust{target.providerARN(), []string{policy.ServiceAccountPrefix + subject}, target.Audiences})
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
		_, err := target.decideDelete(specOf(t, "r", pattern), roleOf(t, target, trustFor(target), owner.Created))
		if (err != nil) != isRefused {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestImpliedNamesDiffer(t *testing.T) {
	long := "shop/" + strings.Repeat("a", 100)
	seen := map[string]bool{}
	for _, serviceAccount := range []string{"a-b/c", "a/b-c", long + "1", long + "2"} {
		name := specOf(t, "", serviceAccount).name
		if seen[name] || !roleName.MatchString(name) {
			t.Errorf("%s gets the name %s", serviceAccount, name)
		}
		seen[name] = true
	}
}

func TestTagKeysOfARoleIgnoreCase(t *testing.T) {
	role := roleOf(t, targetOf(1), trustFor(targetOf(1)), owner.Created)
	role.Tags = append(role.Tags, iam.Tag{Key: "Team", Value: "shop"})
	for value, changes := range map[string]int{"shop": 0, "Shop": 1} {
		if got := settingsChange(Spec{tags: []iam.Tag{{Key: "team", Value: value}}}, role).Tags; len(got) != changes {
			t.Errorf("team=%s: got %v", value, got)
		}
	}
}

package cdn

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/owner"
)

const (
	testDomain      = "oidc.example.com"
	testCertificate = "arn:aws:acm:us-east-1:111122223333:certificate/1"
	testOrigin      = "oidc.s3.eu-west-1.amazonaws.com"
)

// newFront returns a Manager for an account that already has an unrelated distribution and origin access control.
func newFront() (Manager, *fakeCloudFront) {
	fake := &fakeCloudFront{controls: []types.OriginAccessControlSummary{{Id: new("THEIRS"), Name: new("theirs")}}}
	fake.add(&types.DistributionConfig{CallerReference: new("theirs"), Comment: new("a web site")})
	return Manager{Client: fake.client(), Bucket: "oidc", Region: "eu-west-1", Domain: testDomain, Certificate: testCertificate}, fake
}

func mustCreate(t *testing.T, front Manager, former string) string {
	t.Helper()
	id, err := front.Create(t.Context(), former)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func mustFind(t *testing.T, front Manager, hint string) *Distribution {
	t.Helper()
	found, err := front.Find(t.Context(), hint)
	if err != nil || found == nil {
		t.Fatalf("with the hint %q: found %v, %v", hint, found, err)
	}
	return found
}

func TestFindListsOnlyWithoutTheRightHint(t *testing.T) {
	front, fake := newFront()
	id := mustCreate(t, front, "")
	for hint, wantsListing := range map[string]bool{id: false, "": true, "DELETED": true, fake.distributions[0].id: true} {
		fake.calls = nil
		found := mustFind(t, front, hint)
		if found.ID != id || found.ARN != "arn:"+id || found.DomainName != id+DomainSuffix || !found.Deployed {
			t.Errorf("with the hint %q: found %+v", hint, found)
		}
		if slices.Contains(fake.calls, "ListDistributions") != wantsListing {
			t.Errorf("with the hint %q: called %v", hint, fake.calls)
		}
	}
}

func TestFindNeverReturnsSomeoneElsesDistribution(t *testing.T) {
	front, fake := newFront()
	otherBucket, otherDomain := front, front
	otherBucket.Bucket = "other"
	otherDomain.Domain = "other.example.com"
	copied := fake.add(&types.DistributionConfig{CallerReference: new("by hand"), Comment: new(front.name() + " s3://oidc")})
	for _, hint := range []string{"", copied.id, mustCreate(t, otherBucket, ""), mustCreate(t, otherDomain, "")} {
		if found, err := front.Find(t.Context(), hint); found != nil || err != nil {
			t.Errorf("with the hint %q: found %+v, %v", hint, found, err)
		}
	}
}

// If a refusal read as "there is none", the caller would create a second distribution.
func TestFindReportsARefusal(t *testing.T) {
	for _, operation := range []string{"ListDistributions", "GetDistribution"} {
		front, fake := newFront()
		mustCreate(t, front, "")
		fake.denied = []string{operation}
		if _, err := front.Find(t.Context(), ""); session.ErrorCode(err) != "AccessDenied" {
			t.Errorf("with %s denied: got %v", operation, err)
		}
	}
}

func TestCreateServesTheBucketReadOnlyOverHTTPS(t *testing.T) {
	front, fake := newFront()
	created := fake.byID(mustCreate(t, front, ""))
	config := created.config
	origin := defaultOrigin(config.DefaultCacheBehavior, config.Origins)
	control, err := front.Control(t.Context())
	if err != nil || control == "THEIRS" || aws.ToString(origin.OriginAccessControlId) != control {
		t.Errorf("the origin has the access control %q, and irsad's is %q, %v", aws.ToString(origin.OriginAccessControlId), control, err)
	}
	if host := aws.ToString(origin.DomainName); host != testOrigin {
		t.Errorf("the origin is %s", host)
	}
	behavior := config.DefaultCacheBehavior
	isReadOnly := slices.Equal(behavior.AllowedMethods.Items, []types.Method{types.MethodGet, types.MethodHead})
	if !isReadOnly || behavior.ViewerProtocolPolicy != types.ViewerProtocolPolicyHttpsOnly {
		t.Errorf("it allows %v, under %s", behavior.AllowedMethods.Items, behavior.ViewerProtocolPolicy)
	}
	if len(created.tags) != 1 || *created.tags[0].Key != owner.Managed || *created.tags[0].Value != owner.Created {
		t.Errorf("it has the tags %v", created.tags)
	}
	if drift := front.Drift(mustFind(t, front, created.id)); len(drift) > 0 {
		t.Errorf("it has drifted already: %v", drift)
	}
}

func TestCreateSucceedsOnceForEachDistributionThatItReplaces(t *testing.T) {
	front, fake := newFront()
	first := mustCreate(t, front, "")
	if _, err := front.Create(t.Context(), ""); session.ErrorCode(err) != "DistributionAlreadyExists" {
		t.Errorf("a second creation: got %v", err)
	}
	fake.distributions = nil
	mustCreate(t, front, first)
	if len(fake.controls) != 2 {
		t.Errorf("the account has %d access controls, and should have theirs and irsad's", len(fake.controls))
	}
}

func TestRepairUndoesEachKindOfDrift(t *testing.T) {
	type config = types.DistributionConfig
	for name, c := range map[string]struct {
		edit func(*config)
		want string
	}{
		"disabled":          {func(c *config) { c.Enabled = new(false) }, "enabled"},
		"another bucket":    {func(c *config) { c.Origins.Items[0].DomainName = new("other.s3.amazonaws.com") }, "origin " + testOrigin},
		"an origin path":    {func(c *config) { c.Origins.Items[0].OriginPath = new("/old") }, "origin " + testOrigin},
		"no access control": {func(c *config) { c.Origins.Items[0].OriginAccessControlId = nil }, "origin " + testOrigin},
		"another target":    {func(c *config) { c.DefaultCacheBehavior.TargetOriginId = new("theirs") }, "origin " + testOrigin},
		"no alias":          {func(c *config) { c.Aliases = nil }, "domain " + testDomain},
		"no certificate":    {func(c *config) { c.ViewerCertificate = nil }, "certificate " + testCertificate},
	} {
		t.Run(name, func(t *testing.T) {
			front, fake := newFront()
			id := mustCreate(t, front, "")
			c.edit(fake.byID(id).config)
			drifted := mustFind(t, front, id)
			if drift := front.Drift(drifted); !slices.Equal(drift, []string{c.want}) {
				t.Errorf("the drift is %q", drift)
			}
			if err := front.Repair(t.Context(), drifted); err != nil {
				t.Fatal(err)
			}
			if drift := front.Drift(mustFind(t, front, id)); len(drift) > 0 {
				t.Errorf("after the repair, the drift is %q", drift)
			}
		})
	}
}

func TestRepairKeepsWhatTheUserAdded(t *testing.T) {
	front, fake := newFront()
	stored := fake.byID(mustCreate(t, front, ""))
	front.Certificate = ""
	stored.config.WebACLId = new("firewall")
	stored.config.Origins.Items = append(stored.config.Origins.Items, types.Origin{Id: new("theirs"), DomainName: new("example.com")})
	stored.config.Aliases.Items = []string{"www.example.com"}
	stored.config.ViewerCertificate.ACMCertificateArn = new("their certificate")

	drifted := mustFind(t, front, stored.id)
	if drift := front.Drift(drifted); !slices.Equal(drift, []string{"domain " + testDomain}) {
		t.Errorf("the drift is %q", drift)
	}
	if err := front.Repair(t.Context(), drifted); err != nil {
		t.Fatal(err)
	}
	config := stored.config
	if aws.ToString(config.WebACLId) != "firewall" || aws.ToString(config.ViewerCertificate.ACMCertificateArn) != "their certificate" {
		t.Error("the firewall or the certificate was replaced")
	}
	if origins := config.Origins; *origins.Quantity != 2 || len(origins.Items) != 2 || *origins.Items[1].Id != "theirs" {
		t.Errorf("the origins are %+v", origins)
	}
	if aliases := config.Aliases; *aliases.Quantity != 2 || !slices.Equal(aliases.Items, []string{"www.example.com", testDomain}) {
		t.Errorf("the aliases are %q", aliases.Items)
	}
}

func TestRepairDoesNotOverwriteALaterEdit(t *testing.T) {
	front, fake := newFront()
	stale := mustFind(t, front, mustCreate(t, front, ""))
	fake.byID(stale.ID).version++
	if err := front.Repair(t.Context(), stale); session.ErrorCode(err) != "PreconditionFailed" {
		t.Errorf("got %v", err)
	}
}

func TestTeardownDisablesThenDeletesAndCanBeRepeated(t *testing.T) {
	front, fake := newFront()
	id := mustCreate(t, front, "")
	if err := front.Delete(t.Context(), mustFind(t, front, id)); session.ErrorCode(err) != "DistributionNotDisabled" {
		t.Errorf("deleting an enabled distribution: got %v", err)
	}
	if err := front.Disable(t.Context(), mustFind(t, front, id)); err != nil {
		t.Fatal(err)
	}
	if disabling := mustFind(t, front, id); disabling.IsEnabled() || disabling.Deployed {
		t.Errorf("just after Disable, enabled is %t and deployed is %t", disabling.IsEnabled(), disabling.Deployed)
	}

	fake.byID(id).isDeploying = false
	disabled := mustFind(t, front, id)
	control, err := front.Control(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := front.Delete(t.Context(), disabled); err != nil {
			t.Error(err)
		}
		if err := front.DeleteControl(t.Context(), control); err != nil {
			t.Error(err)
		}
	}
	if len(fake.distributions) != 1 || fake.byID(id) != nil || len(fake.controls) != 1 || *fake.controls[0].Id != "THEIRS" {
		t.Errorf("%d distributions and %d access controls are left", len(fake.distributions), len(fake.controls))
	}
	mustCreate(t, front, "") // The new access control makes the caller reference a new one.
}

func TestTrace(t *testing.T) {
	front, fake := newFront()
	add := func(alias, originHost string) *fakeDistribution {
		return fake.add(&types.DistributionConfig{
			Aliases:              &types.Aliases{Items: []string{alias}},
			DefaultCacheBehavior: &types.DefaultCacheBehavior{TargetOriginId: new("default")},
			Origins: &types.Origins{Items: []types.Origin{
				{Id: new("unused"), DomainName: new("unused.s3.eu-west-1.amazonaws.com")},
				{Id: new("default"), DomainName: &originHost, OriginPath: new("/clusters")},
			}},
		})
	}
	add("server.example.com", "origin.example.com")
	add("split.example.com", testOrigin).config.CacheBehaviors = &types.CacheBehaviors{Items: []types.CacheBehavior{{}}}
	bucket := add(testDomain, testOrigin)

	wantPlace, _ := session.ParseS3(testOrigin, "/clusters/prod")
	for host, wantID := range map[string]string{
		testDomain:               bucket.id,
		bucket.id + DomainSuffix: bucket.id,
		"server.example.com":     "",
		"split.example.com":      "",
		"unknown.example.com":    "",
	} {
		id, place, err := Trace(t.Context(), front.Client, host, "/prod")
		if err != nil || id != wantID || id != "" && (place != wantPlace || place.Bucket != "oidc") {
			t.Errorf("%s: got %q, %+v, %v", host, id, place, err)
		}
	}
	fake.denied = []string{"ListDistributions"}
	if _, _, err := Trace(t.Context(), front.Client, testDomain, "/prod"); session.ErrorCode(err) != "AccessDenied" {
		t.Errorf("with the listing denied: got %v", err)
	}
}

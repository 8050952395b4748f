package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	cftypes "github.com/aws/aws-sdk-go-v2/service/cloudfront/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/e2e/lab"
)

// A layout is an issuer as another tool or a guide leaves it.
type layout struct {
	// host has BUCKET in place of the bucket's name. It is "" for the name that CloudFront assigns.
	host, prefix, jwksPath string
	audiences              []string
	// access is "acl", "policy" or "cdn".
	access string
	// doubled lists the key a second time, with an empty ID.
	doubled bool
}

var (
	defaultAudiences = []string{"sts.amazonaws.com"}
	layouts          = map[string]layout{
		"AWS's guide": {
			host: "s3.eu-west-1.amazonaws.com/BUCKET", jwksPath: "keys.json", audiences: defaultAudiences, access: "acl", doubled: true,
		},
		"Cluster API": {
			host: "s3.eu-west-1.amazonaws.com/BUCKET", prefix: "prod", jwksPath: "openid/v1/jwks", audiences: defaultAudiences, access: "acl",
		},
		"kOps": {
			host: "BUCKET.s3.eu-west-1.amazonaws.com", prefix: "a/b",
			jwksPath: "openid/v1/jwks", audiences: []string{"amazonaws.com"}, access: "acl",
		},
		"ccoctl": {
			host: "BUCKET.s3.eu-west-1.amazonaws.com", jwksPath: "keys.json",
			audiences: []string{"openshift", "sts.amazonaws.com"}, access: "policy",
		},
		"ccoctl with CloudFront": {jwksPath: "keys.json", audiences: []string{"openshift", "sts.amazonaws.com"}, access: "cdn"},
		"irsa-manager": {
			host: "s3-eu-west-1.amazonaws.com/BUCKET", jwksPath: "keys.json", audiences: defaultAudiences, access: "acl", doubled: true,
		},
		"Giant Swarm": {host: "irsa.example.com", jwksPath: "keys.json", audiences: defaultAudiences, access: "cdn"},
		"kube-iam-assume": {
			host: "BUCKET.s3.eu-west-1.amazonaws.com", jwksPath: "openid/v1/jwks", audiences: defaultAudiences, access: "policy",
		},
	}
)

func (s *scenario) allowACLs() {
	must(s.S3.DeleteBucketOwnershipControls(s.Context(), &s3.DeleteBucketOwnershipControlsInput{Bucket: &s.name}))
	s.setPublicAccessBlock(publicAccessBlock{})
}

// distributionByHand creates a distribution with a legacy origin access identity, and returns its host.
func (s *scenario) distributionByHand(alias string) string {
	config := &cftypes.DistributionConfig{
		CallerReference: &s.name, Comment: new("theirs"), Enabled: new(true),
		DefaultCacheBehavior: &cftypes.DefaultCacheBehavior{
			TargetOriginId: new("s3"), ViewerProtocolPolicy: cftypes.ViewerProtocolPolicyHttpsOnly,
		},
		Origins: &cftypes.Origins{Quantity: new(int32(1)), Items: []cftypes.Origin{{
			Id: new("s3"), DomainName: new(s.name + ".s3." + lab.Region + ".amazonaws.com"),
			S3OriginConfig: &cftypes.S3OriginConfig{OriginAccessIdentity: new("origin-access-identity/cloudfront/E1")},
		}}},
	}
	if alias != "" {
		config.Aliases = &cftypes.Aliases{Quantity: new(int32(1)), Items: []string{alias}}
		config.ViewerCertificate = &cftypes.ViewerCertificate{ACMCertificateArn: new(s.certificateARN())}
		s.PointAtCloudFront(alias)
	}
	made := must(s.CloudFront.CreateDistribution(s.Context(), &cloudfront.CreateDistributionInput{DistributionConfig: config})).Distribution
	for *made.Status != "Deployed" {
		made = must(s.CloudFront.GetDistribution(s.Context(), &cloudfront.GetDistributionInput{Id: made.Id})).Distribution
	}
	s.putPolicy(`{"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::cloudfront:user/CloudFront Origin Access Identity E1"},` +
		`"Action":"s3:GetObject","Resource":"arn:aws:s3:::` + s.name + `/*"}`)
	if alias == "" {
		return *made.DomainName
	}
	return alias
}

// createByHand builds a layout with no help from irsad, and returns a role that trusts it.
func (s *scenario) createByHand(l layout, jwks string) (role string) {
	s.createBucket()
	host := strings.ReplaceAll(l.host, "BUCKET", s.name)
	acl := types.ObjectCannedACL("")
	switch l.access {
	case "acl":
		acl = types.ObjectCannedACLPublicRead
		s.allowACLs()
	case "policy":
		s.setPublicAccessBlock(publicAccessBlock{ACLs: true})
		s.putPolicy(`{"Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"arn:aws:s3:::` + s.name + `/*"}`)
	default:
		host = s.distributionByHand(host)
	}
	name := path.Join(host, l.prefix)
	s.issuer = "https://" + name
	entry := jwks[strings.Index(jwks, "[")+1 : strings.LastIndex(jwks, "]")]
	if l.doubled {
		jwks = `{"keys":[` + entry + "," + strings.Replace(entry, decode[struct{ Kid string }](s.T, entry).Kid, "", 1) + "]}"
	}
	discovery := fmt.Sprintf(`{"issuer":%q,"jwks_uri":%q,"response_types_supported":["id_token"],`+
		`"subject_types_supported":["public"],"id_token_signing_alg_values_supported":["RS256"],"claims_supported":["sub","iss"]}`,
		s.issuer, s.issuer+"/"+l.jwksPath)
	for key, content := range map[string]string{l.jwksPath: jwks, discoveryKey: discovery} {
		must(s.S3.PutObject(s.Context(), &s3.PutObjectInput{
			Bucket: &s.name, Key: new(path.Join(l.prefix, key)), Body: strings.NewReader(content), ACL: acl,
		}))
	}
	must(s.IAM.CreateOpenIDConnectProvider(s.Context(), &iam.CreateOpenIDConnectProviderInput{
		Url: &s.issuer, ClientIDList: l.audiences, ThumbprintList: []string{strings.Repeat("9", 40)},
	}))
	return s.roleByHand("app",
		fmt.Sprintf(`{"Effect":"Allow","Action":"sts:AssumeRoleWithWebIdentity","Principal":{"Federated":%q},`+
			`"Condition":{"StringEquals":{"%s:sub":"system:serviceaccount:shop:api"}}}`, s.ProviderARN(s.issuer), name))
}

// exchangeAtEveryWrite exchanges a token at each write that irsad makes, and regularly in between. A refusal fails the test.
func (s *scenario) exchangeAtEveryWrite(role, token string) (stop func()) {
	var tried atomic.Int32
	try := func() {
		tried.Add(1)
		if s.Context().Err() == nil {
			if err := s.exchange(s.STS, role, token); err != nil {
				s.Errorf("an exchange failed: %v", err)
			}
		}
	}
	s.Intercept(func(call lab.Call, _ http.ResponseWriter, _ *http.Request) bool {
		if !call.IsRead() {
			try()
		}
		return false
	})
	ctx, cancel := context.WithCancel(s.Context())
	var group sync.WaitGroup
	group.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
			try()
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		group.Wait()
		try()
		s.Intercept(nil)
		s.Logf("%d exchanges", tried.Load())
	})
	s.Cleanup(stop)
	return stop
}

func TestEachLayoutIsAdoptedInPlace(t *testing.T) {
	t.Parallel()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, kubernetes...)
			cluster := sharedCluster()
			s.withCluster(cluster)
			role := s.createByHand(l, cluster.Call(http.MethodGet, "/openid/v1/jwks", "").Body)
			before := s.accountState()
			trust := s.roleTrust("app")
			stop := s.exchangeAtEveryWrite(role, s.signToken(cluster.Key, "shop/api", l.audiences[0]))

			s.with("--issuer-url", s.issuer)
			plan := s.irsad("plan", "--adopt").
				succeeds("adopted documents, with the JWKS at "+l.jwksPath, `~ claims_supported ["sub","iss"] -> `, "tags that mark it as adopted")
			s.wroteNothing()
			adopted := decode[struct{ Settings []string }](t, s.irsad("apply", "--adopt", "-o", "json").succeeds().Stdout)
			s.TakeCalls()
			printed := s.another(append(adopted.Settings, "--configmap", s.name+"/trust")...)
			terse := s.another(slices.Concat(s.settings, []string{"--bucket", s.name, "--prefix", l.prefix})...)
			printed.irsad("apply").succeeds("no changes made")
			terse.irsad("apply").succeeds("no changes made")
			s.irsad("apply").succeeds("no changes made", "only check them")
			s.wroteNothing()

			next := theLab.NewECKey()
			terse.irsad("apply", "--key", cluster.Key.PublicFile, "--key", next.PublicFile).succeeds()
			stop()
			equal(t, "refusal of the next key", fmt.Sprint(s.exchange(s.STS, role, s.signToken(next, "shop/api", l.audiences[0]))), "<nil>")
			equal(t, "audiences", s.provider().ClientIDs, l.audiences)
			equal(t, "the role", s.roleTrust("app"), trust)
			after := s.accountState()
			equal(t, "bucket settings and distributions", []string{after.Policy, after.Block, after.Distributions},
				[]string{before.Policy, before.Block, before.Distributions})
			equal(t, "objects", after.Objects, sorted(append(before.Objects, path.Join(l.prefix, ledgerKey))...))
			equal(t, "the plan warned that the ledger would be public", strings.Contains(plan.Stderr, "anyone can read the ledger"),
				lab.Get(s.Web, s.issuer+"/"+ledgerKey).Status == http.StatusOK)
		})
	}
}

func TestAdoptionAsksAboutKeysThatTheClusterLacks(t *testing.T) {
	t.Parallel()
	for decision, keeps := range map[string]bool{"keep": true, "drop": false} {
		t.Run(decision, func(t *testing.T) {
			s := newScenario(t, moto...)
			stray := theLab.NewECKey()
			key := s.withKey()
			s.createByHand(layouts["ccoctl"], *s.jwksOf(key, stray))
			s.with("--issuer-url", s.issuer, "--adopt").irsad("apply").
				fails("no source shows: "+stray.ID, "--unlisted-keys keep", "--unlisted-keys drop")
			s.wroteNothing()
			s.irsad("apply", "--unlisted-keys", decision).succeeds()
			equal(t, "both keys are published",
				[]bool{slices.Contains(s.publicKeyIDs(), key.ID), slices.Contains(s.publicKeyIDs(), stray.ID)}, []bool{true, keeps})
		})
	}
}

func TestAdoptionNeverRenamesTheIssuer(t *testing.T) {
	s := newScenario(t, moto...)
	key := s.withKey()
	s.createByHand(layouts["irsa-manager"], *s.jwksOf(key))
	s.irsad("apply", "--adopt", "--bucket", s.name).fails("keep it with --issuer-url " + s.issuer)
	s.irsad("apply", "--adopt", "--bucket", s.name, "--prefix", "x", "--issuer-url", s.issuer).fails("make --bucket and --prefix fit it")
	s.another("--no-cluster", "--key", theLab.NewECKey().PublicFile).
		irsad("apply", "--adopt", "--issuer-url", s.issuer).fails("none of this cluster's keys")
	s.wroteNothing()
}

func TestAdoptionDoesNotStripAnACL(t *testing.T) {
	s := newScenario(t, moto...)
	key := s.withKey()
	s.createByHand(layouts["AWS's guide"], *s.jwksOf(key))
	s.with("--issuer-url", s.issuer, "--adopt")
	for _, way := range []string{"none", "policy"} {
		s.irsad("apply", "--public-by", way).fails("--public-by acl")
	}
	s.wroteNothing()
	s.irsad("apply", "--public-by", "acl").succeeds()
	s.irsad("apply", "--public-by", "none").fails("--public-by acl")
	s.irsad("apply", "--public-by", "policy").succeeds("by bucket policy")
	s.publishes(key.ID)
}

func TestRenderedPermissionsAreEnoughToAdopt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Cluster API", "Giant Swarm"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, moto...)
			l := layouts[name]
			key := s.withKey()
			s.createByHand(l, *s.jwksOf(key))
			s.with("--issuer-url", s.issuer, "--adopt").Restrict(s.permissions("bootstrap"))
			s.irsad("apply").succeeds("changed  documents").neverSays("not checked")
		})
	}
}

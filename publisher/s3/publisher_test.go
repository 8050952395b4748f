package s3

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/publishertest"
)

func TestConformance(t *testing.T) {
	for name, c := range map[string]struct {
		way      ledger.Access
		isShared bool
	}{
		"by policy in a new bucket":      {way: ledger.ByPolicy},
		"by policy in the user's bucket": {way: ledger.ByPolicy, isShared: true},
		"by ACL in a new bucket":         {way: ledger.ByACL},
		"by ACL in the user's bucket":    {way: ledger.ByACL, isShared: true},
		"by the user's own policy":       {way: ledger.Unmanaged, isShared: true},
	} {
		t.Run(name, func(t *testing.T) {
			publishertest.Run(t, func(t *testing.T) publishertest.Host {
				t.Helper()
				test := newBucketTest(t, &fakeS3{}, "prod")
				test.host.PublicBy = &c.way
				if c.isShared {
					test.bucket = usersBucket()
					test.host.AllowPublicPolicy = true
				}
				if c.way == ledger.Unmanaged {
					test.bucket.blocks = nil
					test.bucket.policy = policyWith(publicStatement("s3:GetObject", "*"))
				}
				return test.Host
			})
		})
	}
}

func TestCreatingTheBucket(t *testing.T) {
	inBucket(t, "a missing bucket is created, and is opened last", nil, func(test *bucketTest) {
		if !test.Read().Hosted().IsNameFree {
			test.t.Error("IsNameFree is false with no bucket")
		}
		test.WantStatus(test.MustApply(testKeys), plan.StepBucket, plan.Changed)
		want := []string{"CreateBucket", "PutObject", "PutObject", "PutPublicAccessBlock", "PutBucketPolicy"}
		if !slices.Equal(test.writes, want) {
			test.t.Errorf("got the writes %q, want %q", test.writes, want)
		}
		if got := test.bucket.creation.CreateBucketConfiguration.LocationConstraint; got != testRegion {
			test.t.Errorf("the bucket is in %q", got)
		}
	})
	inBucket(t, "a bucket that appears after the plan is a conflict", nil, func(test *bucketTest) {
		pass := test.Plan(plan.NewRecorder(nil), testKeys)
		test.bucket = usersBucket()
		test.WantNoWrite(func() {
			if err := pass.Run(test.t.Context()).Step(plan.StepBucket).Err; !plan.IsConflict(err) {
				test.t.Errorf("got %v, want a conflict", err)
			}
		})
	})
	inBucket(t, "another account has the name", nil, func(test *bucketTest) {
		test.refusals = map[string]error{"CreateBucket": refusal("BucketAlreadyExists")}
		if err := test.wantRefusal(plan.StepBucket); plan.IsTransient(err) {
			test.t.Errorf("%v is marked as worth retrying", err)
		}
	})
}

const ownAccount = "111122223333"

// fakeCredentials are those of ownAccount.
type fakeCredentials struct {
	callerErr    error
	namesAccount bool
}

func (c fakeCredentials) Caller(context.Context) (session.Caller, error) {
	return session.Caller{}, c.callerErr
}
func (c fakeCredentials) NamesAccount() bool { return c.namesAccount }
func (fakeCredentials) Region() string       { return testRegion }
func (fakeCredentials) Account(context.Context) (session.Account, error) {
	return session.Account{Partition: "aws", ID: ownAccount}, nil
}

func TestReadChecksTheAccount(t *testing.T) {
	errSTSDown := errors.New("STS is down")
	const certificate = ":certificate/1"
	for name, c := range map[string]struct {
		credentials             fakeCredentials
		hasNoBucket             bool
		bucketName, certificate string
		// failedStep is "" if Read must succeed.
		failedStep plan.StepName
	}{
		"known caller":                {hasNoBucket: true},
		"STS down":                    {credentials: fakeCredentials{errSTSDown, false}, failedStep: plan.StepAWS},
		"STS down, with --account-id": {credentials: fakeCredentials{errSTSDown, true}},
		"STS down, and no bucket":     {credentials: fakeCredentials{errSTSDown, true}, hasNoBucket: true, failedStep: plan.StepAWS},
		"another account":             {credentials: fakeCredentials{session.ErrOtherAccount, true}, failedStep: plan.StepAWS},
		"name in the own namespace":   {bucketName: "oidc-" + ownAccount + "-eu-west-1-an"},
		"name of another account":     {bucketName: "oidc-444455556666-eu-west-1-an", failedStep: plan.StepBucket},
		"name of another region":      {bucketName: "oidc-" + ownAccount + "-us-east-1-an", failedStep: plan.StepBucket},
		"own certificate":             {certificate: "arn:aws:acm:us-east-1:" + ownAccount + certificate},
		"foreign certificate":         {certificate: "arn:aws:acm:us-east-1:444455556666" + certificate, failedStep: plan.StepBucket},
	} {
		inBucket(t, name, usersBucket(), func(test *bucketTest) {
			test.host.Credentials = c.credentials
			test.host.CDN.Certificate = c.certificate
			if c.bucketName != "" {
				test.host.Bucket.Name = c.bucketName
			}
			if c.hasNoBucket {
				test.bucket = nil
			}
			_, err := test.host.Read(test.t.Context(), plan.NewDryRun(), test.Location())
			var failedStep plan.StepName
			if err != nil {
				recorder := plan.NewDryRun()
				recorder.Fail(plan.StepDocuments, err)
				failedStep = recorder.Report().Steps[0].Name
			}
			if failedStep != c.failedStep {
				test.t.Errorf("the failed step is %q (%v), want %q", failedStep, err, c.failedStep)
			}
		})
	}
}

func clusterAPITags(cluster string) []types.Tag {
	return []types.Tag{{Key: new("sigs.k8s.io/cluster-api-provider-aws/cluster/" + cluster), Value: new("owned")}}
}

func TestAFleetsMemberUsesOnlyItsOwnClustersBucket(t *testing.T) {
	inBucket(t, "one member", nil, func(test *bucketTest) {
		test.host.Member = &Member{BucketOf: "prod"}
		test.host.PublicBy = new(ledger.ByACL)
		test.host.AllowPublicPolicy = true
		if err := test.wantRefusal(plan.StepBucket); !errors.Is(err, kube.ErrNotYet) {
			test.t.Errorf("with no bucket: got %v, want ErrNotYet", err)
		}
		test.bucket = usersBucket()
		test.bucket.tags = clusterAPITags("other")
		_ = test.wantRefusal(plan.StepBucket)

		test.bucket.tags = clusterAPITags("prod")
		test.MustApply(testKeys)
		test.WantPublicKeys(testKeys)
	})
}

func TestLocateFindsTheJWKSPath(t *testing.T) {
	for name, c := range map[string]struct {
		isChosen, adopt      bool
		recorded, discovered string
		// want is "" if Locate must fail.
		want string
	}{
		"the default":                   {want: "keys.json"},
		"the ledger's":                  {recorded: "recorded", discovered: "discovered", adopt: true, want: "recorded"},
		"the user's, over the ledger's": {recorded: "recorded", isChosen: true, want: "keys.json"},
		"that of adopted documents":     {discovered: "discovered", adopt: true, want: "discovered"},
		"not without --adopt":           {discovered: "discovered", want: "keys.json"},
		"never the ledger itself":       {discovered: ledgerPath, adopt: true},
	} {
		inBucket(t, name, usersBucket(), func(test *bucketTest) {
			test.host.FollowsJWKSPath = !c.isChosen
			if c.discovered != "" {
				test.Write(issuer.DiscoveryPath, []byte(`{"jwks_uri":"`+test.Issuer.URL()+"/"+c.discovered+`"}`))
			}
			hints := publisher.Hints{Configured: test.Location(), Site: test.Read(), Adopt: c.adopt}
			if c.recorded != "" {
				hints.Ledger = ledger.Ledger{ID: "1", Issuer: test.Issuer.URL(), JWKSPath: c.recorded}
			}
			got, err := test.host.Locate(test.t.Context(), hints)
			if (err != nil) != (c.want == "") || err == nil && got.Issuer != testkeys.Must(issuer.New(test.Issuer.URL(), c.want)) {
				test.t.Errorf("got %q (%v), want %q", got.Issuer.JWKSPath(), err, c.want)
			}
		})
	}
}

func TestHasAddress(t *testing.T) {
	host := Publisher{Bucket: Bucket{Name: "oidc"}}
	for url, want := range map[string]bool{
		"https://oidc.s3.eu-west-1.amazonaws.com/prod":  true,
		"https://s3.eu-west-1.amazonaws.com/oidc/dev":   true,
		"https://other.s3.eu-west-1.amazonaws.com/oidc": false,
		"https://oidc.example.com":                      false,
	} {
		if got := host.HasAddress(url); got != want {
			t.Errorf("%s: got %t", url, got)
		}
	}
}

func TestSettleInvalidatesADistributionOnlyAfterAWrite(t *testing.T) {
	inBucket(t, "the user's distribution", usersBucket(), func(test *bucketTest) {
		test.host.PublicBy = new(ledger.Unmanaged)
		applyAndSettle := func(force bool) plan.Report {
			recorder := plan.NewRecorder(nil)
			pass := test.Plan(recorder, testKeys)
			test.MustSucceed(pass.Run(test.t.Context()))
			if err := pass.Site.Settle(test.t.Context(), recorder, test.Ledger(), force); err != nil {
				test.t.Errorf("Settle: %v", err)
			}
			return recorder.Report()
		}
		test.WantStatus(applyAndSettle(true), plan.StepCache, "") // There is no distribution yet.

		test.host.CDN.ForeignID = "E1"
		test.WantStatus(applyAndSettle(false), plan.StepCache, "")
		test.WantStatus(applyAndSettle(true), plan.StepCache, plan.Changed)
		test.Delete(issuer.DiscoveryPath)
		test.WantStatus(applyAndSettle(false), plan.StepCache, plan.Changed)

		test.refusals = map[string]error{"CreateInvalidation": refusal("AccessDenied")}
		test.WantStatus(applyAndSettle(true), plan.StepCache, plan.Failed)
	})
}

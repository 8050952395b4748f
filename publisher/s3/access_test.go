package s3

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/publishertest"
)

// theirStatement has characters, an escape, a number and a member that decoding and encoding it again would change.
const theirStatement = `{"Sid":"Theirs","Resource":["arn:aws:s3:::oidc/<&>\u00e9東"],"Effect":"Deny","Principal":"*",` +
	`"Action":"s3:DeleteObject","Future":1.50}`

func TestOnlyTheNeededBlocksAreLiftedAndOnlyWithConsent(t *testing.T) {
	for name, c := range map[string]struct {
		way     ledger.Access
		staysOn []string
	}{"by policy": {ledger.ByPolicy, aclBlocks}, "by ACL": {ledger.ByACL, policyBlocks}} {
		wantOpened := func(test *bucketTest) {
			test.WantStatus(test.MustApply(testKeys), plan.StepAccess, plan.Changed)
			test.WantPublicKeys(testKeys)
			test.wantBlocks(c.staysOn)
			if isByACL := c.way == ledger.ByACL; test.bucket.allowsACLs != isByACL || (test.bucket.policy == "") != isByACL {
				test.t.Errorf("allowsACLs is %t, and the policy is %q", test.bucket.allowsACLs, test.bucket.policy)
			}
			for _, private := range []string{ledgerPath, "keys.json.bak"} {
				test.Write(private, []byte("private"))
				if test.Get(private) != nil {
					test.t.Errorf("%s is public", private)
				}
			}
		}
		for kind, bucket := range map[string]*fakeBucket{"a new bucket": nil, "irsad's bucket": irsadsBucket()} {
			inBucket(t, name+" in "+kind, bucket, func(test *bucketTest) {
				test.host.PublicBy = &c.way
				wantOpened(test)
			})
		}
		inBucket(t, name+" in the user's bucket", usersBucket(), func(test *bucketTest) {
			test.host.PublicBy = &c.way
			if err := test.wantRefusal(plan.StepAccess); !errors.Is(err, ErrBlocked) {
				test.t.Errorf("got %v, want ErrBlocked", err)
			}
			test.host.AllowPublicPolicy = true
			wantOpened(test)
		})
	}
	inBucket(t, "with no block in the way, no consent is required", usersBucket(), func(test *bucketTest) {
		test.bucket.blocks = aclBlocks
		test.MustApply(testKeys)
		test.WantPublicKeys(testKeys)
	})
	inBucket(t, "enabling ACLs requires consent by itself", usersBucket(), func(test *bucketTest) {
		test.host.PublicBy = new(ledger.ByACL)
		test.bucket.blocks = nil
		if err := test.wantRefusal(plan.StepAccess); !errors.Is(err, ErrBlocked) {
			test.t.Errorf("got %v, want ErrBlocked", err)
		}
	})
	inBucket(t, "BlockPublicPolicy may be turned on again once the statement is there", nil, func(test *bucketTest) {
		test.MustApply(testKeys)
		test.bucket.blocks = []string{"BlockPublicPolicy"}
		test.WantStatus(test.MustApply(testKeys), plan.StepAccess, plan.OK)
	})
}

func TestOthersStatementsStayByteForByte(t *testing.T) {
	inBucket(t, "through apply, repair and destroy", irsadsBucket(), func(test *bucketTest) {
		test.bucket.policy = policyWith(theirStatement)
		test.MustApply(testKeys)
		merged := policyWith(theirStatement + "," + string(test.host.Bucket.ownStatement().Raw))
		test.wantPolicy(merged)

		test.bucket.policy = strings.Replace(merged, "prod/keys.json", "*", 1)
		test.WantStatus(test.MustApply(testKeys), plan.StepAccess, plan.Changed)
		test.wantPolicy(merged)

		test.mustDestroy()
		test.wantPolicy(policyWith(theirStatement))
	})
	inBucket(t, "a statement that was added after the plan", irsadsBucket(), func(test *bucketTest) {
		pass := test.Plan(plan.NewRecorder(nil), testKeys)
		test.bucket.policy = policyWith(theirStatement)
		test.MustSucceed(pass.Run(test.t.Context()))
		test.wantPolicy(policyWith(theirStatement + "," + string(test.host.Bucket.ownStatement().Raw)))
	})
}

func TestConsentDoesNotOverrideADanger(t *testing.T) {
	withStatement := func(action, pattern string, blocks []string) func(*fakeBucket) {
		return func(bucket *fakeBucket) {
			bucket.policy = policyWith(publicStatement(action, pattern))
			bucket.blocks = blocks
		}
	}
	for name, c := range map[string]struct {
		way     ledger.Access
		prepare func(*fakeBucket)
		// failedStep is "" for the harmless twin of a case.
		failedStep plan.StepName
	}{
		"a public statement that is blocked": {prepare: withStatement("s3:GetObject", "data/*", allBlocks), failedStep: plan.StepAccess},
		"a public statement in force":        {prepare: withStatement("s3:GetObject", "data/*", nil)},
		"anyone can write the JWKS":          {prepare: withStatement("s3:PutObject", "prod/keys.json", nil), failedStep: plan.StepBucket},
		"anyone can write the ledger":        {prepare: withStatement("s3:PutObject", "prod/.irsad/*", nil), failedStep: plan.StepBucket},
		"anyone can write other objects":     {prepare: withStatement("s3:PutObject", "uploads/*", nil)},
		"a public bucket ACL, by ACL":        {ledger.ByACL, func(b *fakeBucket) { b.hasPublicACL = true }, plan.StepAccess},
		"a public bucket ACL, by policy":     {ledger.ByPolicy, func(b *fakeBucket) { b.hasPublicACL = true }, ""},
		"Cluster API's bucket, by policy":    {ledger.ByPolicy, func(b *fakeBucket) { b.tags = clusterAPITags("prod") }, plan.StepAccess},
		"Cluster API's bucket, by ACL":       {ledger.ByACL, func(b *fakeBucket) { b.tags = clusterAPITags("prod") }, ""},
	} {
		inBucket(t, name, usersBucket(), func(test *bucketTest) {
			test.host.PublicBy = &c.way
			test.host.AllowPublicPolicy = true
			c.prepare(test.bucket)
			if c.failedStep != "" {
				_ = test.wantRefusal(c.failedStep)
				return
			}
			test.MustApply(testKeys)
			test.WantPublicKeys(testKeys)
		})
	}
}

func TestAFleetsWildcardRequiresConsentInTheUsersBucket(t *testing.T) {
	inBucket(t, "with no block in the way", usersBucket(), func(test *bucketTest) {
		test.bucket.blocks = nil
		test.host.Bucket.FleetPrefixPattern = "*"
		if err := test.wantRefusal(plan.StepAccess); !errors.Is(err, ErrWildcard) {
			test.t.Errorf("got %v, want ErrWildcard", err)
		}
		test.host.AllowPublicPolicy = true
		test.WantStatus(test.MustApply(testKeys), plan.StepAccess, plan.Changed)
	})
}

func TestCredentialsForTheObjectsAloneKeepTheKeysCurrent(t *testing.T) {
	inBucket(t, "but cannot begin an issuer", irsadsBucket(), func(test *bucketTest) {
		objectsOnly := map[string]error{"GetBucketPolicy": refusal("AccessDenied")}
		test.refusals = objectsOnly
		_ = test.wantRefusal(plan.StepAccess)

		test.refusals = nil
		test.MustApply(testKeys)
		test.refusals = objectsOnly
		changed := publishertest.NewKeys()
		test.WantStatus(test.MustApply(changed), plan.StepAccess, plan.Skipped)
		test.WantPublicKeys(changed)
	})
}

func TestAccessIsNotOpenedAgainAfterATeardown(t *testing.T) {
	inBucket(t, "by a pass that was planned before it", nil, func(test *bucketTest) {
		test.MustApply(testKeys)
		test.bucket.policy = ""
		stalled := test.Plan(plan.NewRecorder(nil), testKeys)
		test.mustDestroy()
		test.WantNoWrite(func() {
			if err := stalled.Run(test.t.Context()).Step(plan.StepAccess).Err; !errors.Is(err, state.ErrDestroyed) {
				test.t.Errorf("got %v, want ErrDestroyed", err)
			}
		})
	})
}

func TestABucketThatDefaultsToKMS(t *testing.T) {
	inBucket(t, "gets documents under SSE-S3", irsadsBucket(), func(test *bucketTest) {
		test.bucket.defaultEncryption = types.ServerSideEncryptionAwsKms
		test.host.Encryption = BucketDefault
		_ = test.wantRefusal(plan.StepAccess)

		test.host.Encryption = ""
		test.MustApply(testKeys)
		test.WantPublicKeys(testKeys)
	})
}

func TestAStatementForADistributionLiftsNoBlock(t *testing.T) {
	for name, c := range map[string]struct {
		bucket        *fakeBucket
		before, after []string
	}{
		"the user's closed bucket":         {usersBucket(), allBlocks, allBlocks},
		"the user's open bucket stays so":  {usersBucket(), aclBlocks, aclBlocks},
		"irsad's open bucket gets blocked": {irsadsBucket(), aclBlocks, allBlocks},
	} {
		inBucket(t, name, c.bucket, func(test *bucketTest) {
			test.bucket.blocks = c.before
			bucket := test.host.Bucket
			bucket.DistributionARN = "arn:aws:cloudfront::" + ownAccount + ":distribution/E1"
			access := testkeys.Must(bucket.PlanAccess(test.t.Context(), false))
			if err := bucket.ApplyAccess(test.t.Context(), access); err != nil {
				test.t.Fatal(err)
			}
			test.wantBlocks(c.after)
			if !strings.Contains(test.bucket.policy, bucket.DistributionARN) || len(publicResources(test.bucket.policy)) > 0 {
				test.t.Errorf("the policy is %s", test.bucket.policy)
			}
		})
	}
}

// newIssuerByACL publishes testKeys by ACL, in a bucket where a public policy is still blocked.
func (b *bucketTest) newIssuerByACL() {
	b.t.Helper()
	b.bucket.blocks = policyBlocks
	b.bucket.allowsACLs = true
	b.host.PublicBy = new(ledger.ByACL)
	b.MustApply(testKeys)
}

func TestPublicByACL(t *testing.T) {
	inBucket(t, "a removed ACL is put back", usersBucket(), func(test *bucketTest) {
		test.newIssuerByACL()
		test.Write("keys.json", test.Stored("keys.json"))
		report := test.MustApply(testKeys)
		test.WantStatus(report, plan.StepAccess, plan.Changed)
		test.WantStatus(report, plan.StepDocuments, plan.OK)
		test.WantPublicKeys(testKeys)
	})
	inBucket(t, "a process with no setting follows the ledger", usersBucket(), func(test *bucketTest) {
		test.newIssuerByACL()
		test.host.PublicBy = nil
		test.wantKeysCanChange()
		test.wantPolicy("")
	})
	inBucket(t, "a change to none, which would drop the ACL, is refused", usersBucket(), func(test *bucketTest) {
		test.newIssuerByACL()
		test.host.PublicBy = new(ledger.Unmanaged)
		_ = test.wantRefusal(plan.StepBucket)
	})
}

func TestChangingFromACLToPolicy(t *testing.T) {
	for name, prepare := range map[string]func(*bucketTest){
		"irsad adds the statement":         func(*bucketTest) {},
		"the user has disabled ACLs first": func(test *bucketTest) { test.bucket.allowsACLs = false },
		"the statement is there already": func(test *bucketTest) {
			test.bucket.blocks = nil
			test.bucket.policy = policyWith(string(test.host.Bucket.ownStatement().Raw))
		},
	} {
		inBucket(t, name, usersBucket(), func(test *bucketTest) {
			test.newIssuerByACL()
			prepare(test)
			test.host.PublicBy = new(ledger.ByPolicy)
			test.host.AllowPublicPolicy = true
			test.wantKeysCanChange()
			if got := test.Ledger().Hosting.Access; got != ledger.ByPolicy {
				test.t.Errorf("the ledger has the way %q", got)
			}
			test.wantKeysCanChange()
			if test.bucket.objects["prod/keys.json"].hasPublicACL {
				test.t.Error("the JWKS is still written with an ACL")
			}
		})
	}

	denied := func(operation string) map[string]error { return map[string]error{operation: refusal("AccessDenied")} }
	for name, c := range map[string]struct {
		refusals                map[string]error
		hasConsent, isAmendment bool
		wantAccess              plan.Status
	}{
		"there is no consent":          {wantAccess: plan.Failed},
		"the policy cannot be read":    {hasConsent: true, refusals: denied("GetBucketPolicy"), wantAccess: plan.Skipped},
		"the policy cannot be written": {hasConsent: true, refusals: denied("PutBucketPolicy"), wantAccess: plan.Failed},
		"the pass is a revocation":     {hasConsent: true, isAmendment: true},
	} {
		inBucket(t, "the ACL stays if "+name, usersBucket(), func(test *bucketTest) {
			test.newIssuerByACL()
			test.host.PublicBy = new(ledger.ByPolicy)
			test.host.AllowPublicPolicy = c.hasConsent
			test.refusals = c.refusals
			test.IsAmendment = c.isAmendment
			changed := publishertest.NewKeys()
			test.WantStatus(test.Apply(changed), plan.StepAccess, c.wantAccess)
			test.WantPublicKeys(changed)

			test.host.PublicBy = nil // A daemon with no --public-by goes by the ledger.
			test.wantKeysCanChange()

			test.refusals = nil
			test.mustDestroy()
			test.wantBlocks(policyBlocks)
		})
	}
}

func (b *bucketTest) wantKeysCanChange() {
	b.t.Helper()
	changed := publishertest.NewKeys()
	b.MustApply(changed)
	b.WantPublicKeys(changed)
}

// A fakeInternet gives the same answer to every fetch.
type fakeInternet struct {
	readback.Internet
	err error
}

func (i fakeInternet) Fetch(context.Context, issuer.Issuer, issuer.Trust) (issuer.Published, error) {
	return issuer.Published{}, i.err
}

func TestAdoptionKeepsTheWayOfAccess(t *testing.T) {
	for name, c := range map[string]struct {
		hasACL    bool
		chosen    *ledger.Access
		fetchErr  error
		want      ledger.Access
		isRefused bool
	}{
		"public by ACL":                   {hasACL: true, want: ledger.ByACL},
		"public by ACL, and told policy":  {hasACL: true, chosen: new(ledger.ByPolicy), isRefused: true},
		"public in another way":           {want: ledger.Unmanaged},
		"private":                         {fetchErr: &issuer.StatusError{Status: http.StatusForbidden}, want: ledger.ByPolicy},
		"no answer, so no way of knowing": {fetchErr: issuer.ErrUnreachable, isRefused: true},
	} {
		inBucket(t, name, usersBucket(), func(test *bucketTest) {
			test.bucket.blocks = nil
			test.bucket.allowsACLs = true
			test.bucket.objects["prod/keys.json"] = fakeObject{data: issuer.JWKS(testKeys), hasPublicACL: c.hasACL}
			test.host.PublicBy = c.chosen
			test.Adopt = true
			test.Web = readback.Client{Internet: fakeInternet{err: c.fetchErr}}
			if c.isRefused {
				_ = test.wantRefusal(plan.StepBucket)
				return
			}
			test.MustApply(testKeys)
			hosting := test.Ledger().Hosting
			if hosting.Access != c.want || !hosting.Adopted || slices.Contains(test.writes, "PutBucketPolicy") != (c.want == ledger.ByPolicy) {
				test.t.Errorf("the ledger has %+v, after the writes %q", hosting, test.writes)
			}
		})
	}
}

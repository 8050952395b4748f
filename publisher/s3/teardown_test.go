package s3

import (
	"context"
	"errors"
	"testing"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/publisher"
)

var deleteBucket = publisher.TeardownOptions{DeleteBucket: true}

func TestTeardownRestoresOnlyWhatIrsadChanged(t *testing.T) {
	for name, blocks := range map[string][]string{
		"all blocks on": allBlocks, "one block on": {"RestrictPublicBuckets"}, "the ACL blocks on": aclBlocks, "no block on": nil,
	} {
		inBucket(t, "the user's bucket with "+name, usersBucket(), func(test *bucketTest) {
			test.bucket.blocks = blocks
			test.host.AllowPublicPolicy = true
			test.MustApply(testKeys)
			test.WantStatus(test.mustDestroy(), plan.StepAccess, plan.Changed)
			test.wantBlocks(blocks)
			test.wantPolicy("")
		})
	}
	inBucket(t, "a block that was lifted just before the policy was refused", usersBucket(), func(test *bucketTest) {
		test.host.AllowPublicPolicy = true
		test.refusals = map[string]error{"PutBucketPolicy": blockedBy("BlockPublicPolicy")} // The account has the block, too.
		test.WantStatus(test.Apply(testKeys), plan.StepAccess, plan.Failed)
		test.wantBlocks(aclBlocks)
		test.mustDestroy()
		test.wantBlocks(allBlocks)
	})
	inBucket(t, "the settings for ACLs stay, as other objects may depend on them", nil, func(test *bucketTest) {
		test.host.PublicBy = new(ledger.ByACL)
		test.MustApply(testKeys)
		test.WantStatus(test.mustDestroy(), plan.StepAccess, plan.OK)
		test.wantBlocks(policyBlocks)
		if test.Get("keys.json") != nil {
			test.t.Error("the empty JWKS is still public")
		}
	})
	inBucket(t, "the blocks stay off until the last issuer goes", nil, func(prod *bucketTest) {
		dev := newBucketTest(prod.t, prod.fakeS3, "dev")
		prod.MustApply(testKeys)
		dev.MustApply(testKeys)
		prod.mustDestroy()
		dev.WantPublicKeys(testKeys)
		dev.mustDestroy()
		dev.wantBlocks(allBlocks)
		dev.wantPolicy("")
	})
	inBucket(t, "a failure is reported", nil, func(test *bucketTest) {
		test.MustApply(testKeys)
		test.refusals = map[string]error{"DeleteBucketPolicy": refusal("AccessDenied")}
		report := test.Destroy(plan.NewRecorder(nil), deleteBucket)
		test.WantStatus(report, plan.StepAccess, plan.Failed)
		test.WantStatus(report, plan.StepBucket, "")
	})
}

func TestAFleetsMemberLeavesTheBucketAlone(t *testing.T) {
	inBucket(t, "its access and its name", nil, func(test *bucketTest) {
		if err := test.host.BeginTeardown(test.t.Context(), plan.NewDryRun(), deleteBucket); err != nil {
			test.t.Errorf("outside a fleet: %v", err)
		}
		test.host.Member = &Member{}
		if test.host.BeginTeardown(test.t.Context(), plan.NewDryRun(), deleteBucket) == nil {
			test.t.Error("a member may delete the bucket")
		}
		test.MustApply(testKeys)
		policy := test.bucket.policy
		test.mustDestroy()
		test.WantNoPublicKey()
		test.wantPolicy(policy)
	})
}

// withLedgerInBucket publishes an issuer, and puts an object in the place of its ledger.
func (b *bucketTest) withLedgerInBucket() {
	b.t.Helper()
	b.host.AllowPublicPolicy = true
	b.MustApply(testKeys)
	b.Write(ledgerPath, []byte("ledger"))
}

func (b *bucketTest) wantRemovable(want bool) {
	b.t.Helper()
	b.WantNoWrite(func() {
		if err := b.host.CheckRemovable(b.t.Context(), b.Location()); (err == nil) != want {
			b.t.Errorf("CheckRemovable returned %v", err)
		}
	})
}

func (b *bucketTest) wantLedgerInBucket() {
	b.t.Helper()
	if got := b.Stored(ledgerPath); string(got) != "ledger" {
		b.t.Errorf("the ledger is %q", got)
	}
}

func TestDeletingTheBucket(t *testing.T) {
	inBucket(t, "irsad's bucket with only this issuer", nil, func(test *bucketTest) {
		test.withLedgerInBucket()
		test.wantRemovable(true)
		test.WantNoWrite(func() { test.WantStatus(test.Destroy(plan.NewDryRun(), deleteBucket), plan.StepBucket, plan.Pending) })
		test.WantStatus(test.Destroy(plan.NewRecorder(nil), deleteBucket), plan.StepBucket, plan.Changed)
		if test.bucket != nil {
			test.t.Error("the bucket is still there")
		}
		test.wantRemovable(true)
		test.WantStatus(test.MustSucceed(test.Destroy(plan.NewRecorder(nil), deleteBucket)), plan.StepBucket, "")
	})
	inBucket(t, "not unless asked", nil, func(test *bucketTest) {
		test.withLedgerInBucket()
		test.mustDestroy()
		test.wantLedgerInBucket()
	})
	inBucket(t, "not the user's bucket", usersBucket(), func(test *bucketTest) {
		test.withLedgerInBucket()
		test.wantRemovable(false)
	})
	for _, key := range []string{"prod/notes.txt", "dev/keys.json"} {
		inBucket(t, "not with the object "+key, nil, func(test *bucketTest) {
			test.withLedgerInBucket()
			test.bucket.objects[key] = fakeObject{data: []byte("theirs")}
			test.wantRemovable(false)

			// The object may also arrive after CheckRemovable.
			test.WantStatus(test.Destroy(plan.NewRecorder(nil), deleteBucket), plan.StepBucket, plan.Failed)
			test.wantLedgerInBucket()
			if test.bucket == nil || test.bucket.objects[key].data == nil {
				test.t.Error("the object was deleted")
			}
		})
	}
	inBucket(t, "not while a provider may name it", nil, func(test *bucketTest) {
		test.withLedgerInBucket()
		errInUse := errors.New("in use")
		recorder := plan.NewRecorder(nil)
		err := test.host.Dismantle(test.t.Context(), recorder, publisher.Teardown{
			TeardownOptions: deleteBucket, Location: test.Location(), Ledger: test.Empty(recorder),
			CheckNameMayBeFreed: func(context.Context) error { return errInUse },
		})
		if !errors.Is(err, errInUse) {
			test.t.Errorf("got %v", err)
		}
		test.wantLedgerInBucket()
	})
	// AccessDenied stops the deletion before the ledger goes. A lasting BucketNotEmpty stops it afterwards, and the ledger is put back.
	for _, code := range []string{"AccessDenied", "BucketNotEmpty"} {
		inBucket(t, "the ledger outlasts "+code, nil, func(test *bucketTest) {
			test.withLedgerInBucket()
			test.refusals = map[string]error{"DeleteBucket": refusal(code)}
			test.WantStatus(test.Destroy(plan.NewRecorder(nil), deleteBucket), plan.StepBucket, plan.Failed)
			test.wantLedgerInBucket()
		})
	}
}

package s3

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store/s3store"
)

func (b *bucketTest) applyAndInspect() plan.Report {
	b.t.Helper()
	recorder := plan.NewRecorder(nil)
	b.MustSucceed(b.Plan(recorder, testKeys).Run(b.t.Context()))
	ledgerObject := &s3store.Object{Client: b.host.Bucket.Client, Bucket: bucketName, Key: b.host.Bucket.LedgerKey}
	b.WantNoWrite(func() {
		Inspector{Host: b.host, Ledger: ledgerObject, Memory: b.host.Memory}.Inspect(b.t.Context(), recorder, b.Issuer, b.Ledger())
	})
	return b.MustSucceed(recorder.Report())
}

func TestInspectWarnsOfAPublicLedger(t *testing.T) {
	for pattern, want := range map[string]bool{"prod/*": true, "website/*": false} {
		inBucket(t, pattern, usersBucket(), func(test *bucketTest) {
			test.bucket.blocks = nil
			test.bucket.policy = policyWith(publicStatement("s3:GetObject", pattern))
			if report := test.applyAndInspect(); report.Warns(plan.LedgerPublic) != want {
				test.t.Errorf("got the warnings %v", report.Warnings)
			}
		})
	}
}

func TestInspectWarnsOfALifecycleRuleUntilItIsSeenToBeGone(t *testing.T) {
	inBucket(t, "one process", nil, func(test *bucketTest) {
		wantPass := func(when string, warns bool, status plan.Status) {
			report := test.applyAndInspect()
			test.WantStatus(report, plan.StepLifecycle, status)
			if report.Warns(plan.BucketExpires) != warns {
				test.t.Errorf("%s: got the warnings %v", when, report.Warnings)
			}
		}
		wantPass("with no rule", false, "")
		expiry := &types.LifecycleExpiration{Days: new(int32(30))}
		test.bucket.lifecycle = []types.LifecycleRule{{Status: types.ExpirationStatusEnabled, Expiration: expiry}}
		wantPass("with a rule", true, "")
		test.bucket.lifecycle = nil
		test.refusals = map[string]error{"GetBucketLifecycleConfiguration": refusal("AccessDenied")}
		wantPass("while the rules cannot be read", true, plan.Skipped)
		test.refusals = nil
		wantPass("once they can", false, "")
	})
}

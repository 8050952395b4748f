package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/irsad/irsad/e2e/lab"
)

// overwriteAfter acts as another writer that read before irsad's write and writes just after it. It does so a number of times.
func (s *scenario) overwriteAfter(action string, times int32, overwrite func()) {
	var isDue atomic.Bool
	var count atomic.Int32
	s.Intercept(func(call lab.Call, _ http.ResponseWriter, _ *http.Request) bool {
		wasDue := isDue.Swap(call.Action == action)
		if wasDue && count.Add(1) <= times {
			overwrite()
		}
		return false
	})
}

func TestBucketPolicyIsMergedAgainAfterARace(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	key := s.withKey()
	theirs := `{"Sid":"Theirs","Effect":"Deny","Principal":"*","Action":"s3:DeleteBucket","Resource":"arn:aws:s3:::` + s.name + `"}`
	s.overwriteAfter("s3:PutBucketPolicy", 2, func() { s.putPolicy(theirs) })
	s.irsad("apply").succeeds()
	contains(t, s.bucketPolicy(), "Theirs", "IrsadIssuer")
	s.publishes(key.ID)
}

func TestTrustPolicyIsMergedAgainAfterARace(t *testing.T) {
	s, key := newPublishedScenario(t)
	s.irsad("role", "create", "app", "--service-account", "shop/old").succeeds()
	// The other writer adds a ServiceAccount to irsad's statement, and a statement of its own.
	theirs := strings.NewReplacer(
		`"system:serviceaccount:shop:old"`, `["system:serviceaccount:shop:old","system:serviceaccount:shop:theirs"]`,
		`"Statement":[`, `"Statement":[`+roleForEC2+`,`,
	).Replace(s.roleTrust("app"))
	overwrite := func() {
		must(s.IAM.UpdateAssumeRolePolicy(s.Context(), &iam.UpdateAssumeRolePolicyInput{RoleName: new("app"), PolicyDocument: &theirs}))
	}

	s.overwriteAfter("iam:UpdateAssumeRolePolicy", 1, overwrite)
	s.irsad("role", "create", "app", "--service-account", "shop/new").succeeds()
	contains(t, s.roleTrust("app"), roleForEC2, "shop:old", "shop:theirs", "shop:new")

	s.overwriteAfter("iam:UpdateAssumeRolePolicy", 1, overwrite)
	s.irsad("role", "delete", "app", "--service-account", "shop/old", "--yes").succeeds()
	s.roleAdmits(key, "app", "shop/theirs", "shop/old")
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/e2e/lab"
)

var destroyWithBucket = []string{"destroy", "--yes", "--delete-bucket"}

// newVersionedScenario returns a scenario with a published issuer, old versions of its objects, and a delete marker.
func newVersionedScenario(t *testing.T) *scenario {
	t.Helper()
	s, _ := newPublishedScenario(t)
	must(s.S3.PutBucketVersioning(s.Context(), &s3.PutBucketVersioningInput{
		Bucket: &s.name, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	}))
	s.deleteObject(discoveryKey)
	s.irsad("apply", "--key", theLab.NewECKey().PublicFile).succeeds()
	return s
}

// allowToDestroy adds S3 actions to the rendered policy.
func (s *scenario) allowToDestroy(actions ...string) {
	policy := decode[identityPolicy](s.T, s.permissions("destroy"))
	further := policy.Statement[0]
	further.Action, further.Resource = actions, []string{"*"}
	policy.Statement = append(policy.Statement, further)
	s.Restrict(string(must(json.Marshal(policy))))
}

func (s *scenario) staysDestroyed() {
	s.Helper()
	s.Restrict("")
	s.Intercept(nil)
	s.irsad("apply", "--no-revive").neverSays("Ready")
	s.hasNoProvider()
}

func (s *scenario) hasNoBucket() {
	s.Helper()
	_, err := s.S3.ListObjectsV2(s.Context(), &s3.ListObjectsV2Input{Bucket: &s.name})
	contains(s.T, fmt.Sprint(err), "NoSuchBucket")
}

func TestVersionedBucketIsDeleted(t *testing.T) {
	s := newVersionedScenario(t)
	s.irsad(destroyWithBucket...).succeeds()
	s.hasNoBucket()
}

func TestVersionsOfOtherObjectsKeepTheBucket(t *testing.T) {
	s := newVersionedScenario(t)
	s.putObject("theirs", "data")
	s.deleteObject("theirs")
	s.TakeCalls()
	s.irsad(destroyWithBucket...).fails(`also holds versions of "theirs"`)
	s.wroteNothing()
}

func TestMissingPermissionLeavesTheMarkInAVersionedBucket(t *testing.T) {
	s := newVersionedScenario(t)
	s.allowToDestroy("s3:DeleteObject", "s3:DeleteBucket")
	s.TakeCalls()
	s.irsad(destroyWithBucket...).fails("is versioned", "s3:ListBucketVersions")
	s.wroteNothing()

	for missing, granted := range map[string]string{"s3:DeleteBucket": "s3:DeleteObjectVersion", "s3:DeleteObjectVersion": "s3:DeleteBucket"} {
		s.allowToDestroy("s3:DeleteObject", "s3:ListBucketVersions", granted)
		s.irsad(destroyWithBucket...).fails(missing)
		s.staysDestroyed()
	}
	s.allowToDestroy("s3:DeleteObject", "s3:ListBucketVersions", "s3:DeleteBucket", "s3:DeleteObjectVersion")
	s.irsad(destroyWithBucket...).succeeds()
	s.hasNoBucket()
}

func TestLedgerIsPutBackIfTheBucketStays(t *testing.T) {
	s, _ := newPublishedScenario(t)
	s.Intercept(func(call lab.Call, _ http.ResponseWriter, _ *http.Request) bool {
		if call.Action == "s3:DeleteBucket" {
			s.putObject("latecomer", "data")
		}
		return false
	})
	s.irsad(destroyWithBucket...).fails("BucketNotEmpty")
	s.staysDestroyed()

	// A bucket without versions needs none of the permissions for them.
	s.deleteObject("latecomer")
	s.allowToDestroy("s3:DeleteObject", "s3:DeleteBucket")
	s.irsad(destroyWithBucket...).succeeds()
	s.hasNoBucket()
}

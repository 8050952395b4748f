package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/e2e/lab"
)

// expireBelow gives the bucket one lifecycle rule, which is named "tidy".
func (s *scenario) expireBelow(prefix string) {
	rule := types.LifecycleRule{
		ID: new("tidy"), Status: types.ExpirationStatusEnabled,
		Filter: &types.LifecycleRuleFilter{Prefix: &prefix}, Expiration: &types.LifecycleExpiration{Days: new(int32(30))},
	}
	must(s.S3.PutBucketLifecycleConfiguration(s.Context(), &s3.PutBucketLifecycleConfigurationInput{
		Bucket: &s.name, LifecycleConfiguration: &types.BucketLifecycleConfiguration{Rules: []types.LifecycleRule{rule}},
	}))
}

// withLedgerBucket moves the ledger to a second bucket, and returns a scenario for that bucket.
func (s *scenario) withLedgerBucket() *scenario {
	state := s.another()
	state.name += "-state"
	state.createBucket()
	s.with("--state", "s3://"+state.name)
	return state
}

func (s *scenario) openToAnyone(keys string) {
	s.setPublicAccessBlock(publicAccessBlock{ACLs: true})
	s.putPolicy(fmt.Sprintf(`{"Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"arn:aws:s3:::%s/%s"}`, s.name, keys))
}

func TestLifecycleRuleIsNamed(t *testing.T) {
	s := newScenario(t, moto...).inBucket().underPrefix("prod")
	s.withKey()
	s.irsad("apply").succeeds().neverSays("lifecycle")
	s.Restrict(s.permissions("daemon"))
	s.expireBelow("logs/")
	s.irsad("status").succeeds().neverSays("lifecycle")

	s.expireBelow("")
	for _, command := range []string{"apply", "status", "doctor"} {
		s.irsad(command).succeeds(`rule "tidy"`, "prod/"+ledgerKey, "prod/keys.json", "prod/"+discoveryKey)
	}
	s.another().irsad("doctor", "--issuer-url", s.issuer).succeeds(`rule "tidy"`, "prod/keys.json")

	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		if call.Action != "s3:GetLifecycleConfiguration" {
			return false
		}
		call.Refuse(w, http.StatusForbidden, "AccessDenied", "Access Denied")
		return true
	})
	for _, command := range []string{"apply", "doctor"} {
		s.irsad(command).succeeds("not checked", "s3:GetLifecycleConfiguration")
	}
}

func TestDaemonWatchesTheLedgersOwnBucketWithOneReadAPass(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	s.withKey()
	state := s.withLedgerBucket()
	s.irsad("apply").succeeds().neverSays("anyone can read")
	s.Restrict(s.permissions("daemon"))
	d := s.startDaemon("--interval", "50ms").awaitUpToDate()

	state.expireBelow(".irsad/")
	state.openToAnyone("*")
	d.awaitMetric(`irsad_warnings{id="bucket-expires"} 1`)
	d.awaitMetric(`irsad_warnings{id="ledger-public"} 1`)
	s.irsad("doctor").succeeds(`rule "tidy" of the bucket ` + state.name)

	counter := &lab.FaultInjector{Name: func(name string) string { return name }}
	s.TakeCalls()
	before := d.passes()
	s.Faults.Store(counter)
	d.awaitPasses(6)
	s.Faults.Store(nil)
	// The tenth call is the canary's exchange, which this scenario does not make.
	if begun := d.passes() - before + 1; len(counter.Calls()) > 9*begun {
		t.Errorf("want at most 9 calls in each of %d passes, got %v", begun, counter.Calls())
	}
	s.wroteNothing()
	// The log would repeat a warning that some pass had left out.
	for _, id := range []string{"bucket-expires", "ledger-public"} {
		equal(t, "times that "+id+" was new", strings.Count(d.Output(), id), 1)
	}

	state.expireBelow("logs/")
	state.openToAnyone("logs/*")
	d.await("the warnings end", func() bool {
		metrics := d.get("/metrics").Body
		return !strings.Contains(metrics, "bucket-expires") && !strings.Contains(metrics, "ledger-public")
	})
}

func TestPublicLedgerIsWarnedOfInEveryPass(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"policy", "acl", "none"} {
		t.Run(way, func(t *testing.T) {
			s := newScenario(t, moto...).inBucket().with("--public-by", way, "--allow-public-policy")
			s.withKey()
			s.createBucket()
			s.openToAnyone("*")
			for _, command := range []string{"apply", "apply", "status"} {
				s.irsad(command).succeeds("anyone can read the ledger")
			}
			s.openToAnyone("logs/*")
			s.irsad("status").neverSays("anyone can read the ledger")
		})
	}
}

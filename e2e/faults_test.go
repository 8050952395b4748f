//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/e2e/lab"
)

// TestApplyFinishesAfterACrashAtAnyCall cuts AWS off at each call of a first apply in
// turn, which is what a killed process leaves behind. A second apply must then
// finish the job with no consent flag.
func TestApplyFinishesAfterACrashAtAnyCall(t *testing.T) {
	probe := newScenario(t, moto...).inBucket().with("--issuer-ca", theLab.CA.File)
	probe.withKey()
	probe.irsad("apply").succeeds()

	for i, at := range withoutLifecycleRead(probe.TakeCalls()) {
		t.Run(fmt.Sprint(i, " ", at.Action), func(t *testing.T) {
			s := newScenario(t, moto...).inBucket().with("--issuer-ca", theLab.CA.File)
			key := s.withKey()
			s.cutOffAt(i)
			s.irsad("apply").fails("the test cut AWS off")
			if s.provider().Exists {
				s.publishes(key.ID)
			}

			s.Intercept(nil)
			s.irsad("apply").succeeds()
			s.publishes(key.ID)
			s.irsad("plan", "--detailed-exitcode").succeeds()
		})
	}
}

// A repairScenario is a daemon that has a new key to publish, and has lost everything but the ledger and the JWKS.
type repairScenario struct {
	*scenario
	apiProxy *lab.APIProxy
	injector *lab.FaultInjector
	live     []string
	added    *lab.SigningKey
}

func newRepairScenario(t *testing.T) repairScenario {
	t.Helper()
	s := newScenario(t, kubernetes...).inBucket().with("--issuer-ca", theLab.CA.File)
	apiProxy := s.withCluster(sharedCluster())
	retained := theLab.NewECKey()
	r := repairScenario{
		scenario: s, apiProxy: apiProxy, live: []string{sharedCluster().Key.ID, retained.ID}, added: theLab.NewECKey(),
		injector: &lab.FaultInjector{Name: strings.NewReplacer(s.name, "NAME", s.ID, "ACCOUNT").Replace},
	}
	s.Faults.Store(r.injector)
	apiProxy.Faults.Store(r.injector)
	// These leave older answers for the stale reads.
	s.irsad("apply").succeeds()
	s.with("--key", sharedCluster().Key.PublicFile) // Key files count only if they share a key with the cluster.
	s.irsad("apply", "--key", retained.PublicFile).succeeds()

	must(s.S3.DeleteBucketPolicy(t.Context(), &s3.DeleteBucketPolicyInput{Bucket: &s.name}))
	s.deleteObject(discoveryKey)
	s.deleteProvider()
	sharedCluster().MustKubectl("delete", "configmap", "-n", s.name, "trust")
	return r
}

func (r repairScenario) converge(target string, fault lab.Fault) {
	r.injector.Inject(target, fault, func() {
		if stored := r.object("keys.json"); !strings.Contains(stored, r.live[0]) || !strings.Contains(stored, r.live[1]) {
			r.Errorf("the JWKS lacks one of %v:\n%s", r.live, stored)
		}
	})
	interval := "1h"
	// Nothing can tell a stale read from a true one, and a lost extra sample only puts off a retirement.
	if fault == lab.StaleRead || strings.Contains(target, "/openid/v1/jwks") && !strings.HasSuffix(target, " 1") {
		interval = "1s"
	}
	d := r.with("--key", r.added.PublicFile).startDaemon("--interval", interval).awaitUpToDate()
	d.await("the fault has struck", func() bool { return target == "" || r.injector.Fired() })
	d.await("all is repaired", func() bool {
		return r.provider().Exists && r.hasObject(discoveryKey) && sharedCluster().Kubectl("get", "configmap", "-n", r.name, "trust").Code == 0
	})
	d.awaitMetric(`irsad_keys{state="missing"} 1`)
	d.awaitMetric("irsad_foreign_keys_total 0")
	d.Stop()
	r.Faults.Store(nil)
	r.apiProxy.Faults.Store(nil)
}

func TestDaemonConvergesAfterAFaultAtAnyCall(t *testing.T) {
	probe := newRepairScenario(t)
	probe.converge("", "")
	var calls []string
	for _, call := range probe.injector.Calls() {
		// The first pass ends with the canary. Events go beside it, and only one is sure to be sent.
		if !strings.Contains(call, "/events ") || strings.HasSuffix(call, " 1") {
			calls = append(calls, call)
		}
		if strings.Contains(call, "/token ") {
			break
		}
	}
	t.Logf("%d calls: %s", len(calls), strings.Join(calls, "\n"))

	for _, call := range calls {
		for _, fault := range lab.AllFaults() {
			if fault == lab.StaleRead && !strings.Contains(strings.ToLower(call), "get") {
				continue
			}
			t.Run(strings.ReplaceAll(call, "/", "|")+" "+string(fault), func(t *testing.T) {
				r := newRepairScenario(t)
				r.converge(call, fault)
				r.publishes(append(r.live, r.added.ID)...)
				r.irsad("plan", "--detailed-exitcode").succeeds()
			})
		}
	}
}

// withoutLifecycleRead drops the read that ends a pass. That read can only add a warning, and so fails no command.
func withoutLifecycleRead(calls []lab.Call) []lab.Call {
	return slices.DeleteFunc(calls, func(call lab.Call) bool { return call.Action == "s3:GetLifecycleConfiguration" })
}

// cutOffAt refuses the call with this number, and all calls after it.
func (s *scenario) cutOffAt(number int) {
	var calls atomic.Int32
	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		if int(calls.Add(1)) <= number {
			return false
		}
		call.Refuse(w, http.StatusBadRequest, "Crash", "the test cut AWS off")
		return true
	})
}

func newCloudFrontScene(t *testing.T) (*scenario, *lab.SigningKey) {
	t.Helper()
	s := newScenario(t, moto...).inBucket().with("--cloudfront", "--issuer-ca", theLab.CA.File)
	return s, s.withKey()
}

func TestCloudFrontIsMadeOnceAfterACrashAtAnyCall(t *testing.T) {
	probe, _ := newCloudFrontScene(t)
	probe.irsad("apply").succeeds()

	for i, at := range withoutLifecycleRead(probe.TakeCalls()) {
		t.Run(fmt.Sprint(i, " ", at.Action), func(t *testing.T) {
			s, key := newCloudFrontScene(t)
			s.cutOffAt(i)
			s.irsad("apply").fails("the test cut AWS off")

			s.Intercept(nil)
			s.applyBehindCloudFront()
			s.publishes(key.ID)
			state := s.accountState()
			equal(t, "providers", state.Providers, []string{s.ProviderARN(s.issuer)})
			equal(t, "distributions and controls", s.countCloudFront(), []int{1, 1})
			equal(t, "statements", strings.Count(state.Policy, `"Sid"`), 1)
			s.irsad("plan", "--detailed-exitcode").succeeds()
		})
	}
}

// TestDestroyFinishesAfterACrashAtAnyCall also shows that keys never go while a provider remains.
func TestDestroyFinishesAfterACrashAtAnyCall(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"bucket kept": nil, "bucket deleted": {"--delete-bucket"}} {
		destroy := append([]string{"destroy", "--yes"}, flags...)
		t.Run(name, func(t *testing.T) {
			probe, _ := newCloudFrontScene(t)
			probe.applyBehindCloudFront()
			probe.TakeCalls()
			probe.irsad(destroy...).succeeds()

			for i, at := range probe.TakeCalls() {
				t.Run(fmt.Sprint(i, " ", at.Action), func(t *testing.T) {
					s, key := newCloudFrontScene(t)
					s.applyBehindCloudFront()
					s.cutOffAt(i)
					s.irsad(destroy...).fails("the test cut AWS off")
					if s.provider().Exists {
						s.publishes(key.ID)
					}

					s.Intercept(nil)
					s.irsad(destroy...).succeeds()
					want := accountState{Distributions: "[0 0][]"}
					if flags == nil {
						want.Buckets = []string{s.name}
						want.Objects = []string{ledgerKey, "keys.json"}
						want.Block = "{true true true}"
						equal(t, "stored keys", decode[jwks](t, s.object("keys.json")).ids(), nil)
					}
					equal(t, "the account", s.accountState(), want)
					s.irsad(destroy...).succeeds("no changes made")
				})
			}
		})
	}
}

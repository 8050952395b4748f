//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// TestApplyFinishesAfterACrashAtAnyCall cuts AWS off at each call of a first apply in
// turn, which is what a killed process leaves behind. A second apply must then
// finish the job with no consent flag.
func TestApplyFinishesAfterACrashAtAnyCall(t *testing.T) {
	probe := newScene(t, moto...).inBucket().with("--issuer-ca", theLab.CA.File)
	probe.withKey()
	probe.irsad("apply").succeeds()

	for i, at := range probe.Calls() {
		t.Run(fmt.Sprint(i, " ", at.Action), func(t *testing.T) {
			s := newScene(t, moto...).inBucket().with("--issuer-ca", theLab.CA.File)
			key := s.withKey()
			var calls atomic.Int32
			s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
				if int(calls.Add(1)) <= i {
					return false
				}
				call.Refuse(w, http.StatusBadRequest, "Crash", "the test cut AWS off")
				return true
			})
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

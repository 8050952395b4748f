package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func TestChainThatSTSRefusesIsNamed(t *testing.T) {
	s := newScenario(t, moto...)
	s.withKey()
	company := theLab.NewCA("Company CA")
	chain := company.Issue("oidc.example.com")
	s.hostedElsewhere(chain)
	s.irsad("apply", "--issuer-ca", company.File).succeeds().neverSays("none twice")

	chain.Certificate = append(chain.Certificate, company.Certificate.Raw)
	s.hostedElsewhere(chain)
	s.irsad("apply", "--issuer-ca", company.File).succeeds("certificate 3 that oidc.example.com sends", "none twice")
}

func TestDocumentsWaitForS3ToAllowACLs(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	key := s.withKey()
	var wasRefused atomic.Bool
	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		if call.Header.Get("X-Amz-Acl") == "" || wasRefused.Swap(true) {
			return false
		}
		call.Refuse(w, http.StatusBadRequest, "AccessControlListNotSupported", "The bucket does not allow ACLs")
		return true
	})
	s.irsad("apply", "--public-by", "acl").succeeds()
	s.publishes(key.ID)

	// With no change to the bucket, there is nothing to wait for.
	wasRefused.Store(false)
	s.irsad("apply", "--key", theLab.NewECKey().PublicFile).fails("ACLs disabled")
}

package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

// These are the helpers that the tests of ownership, recovery, records, settings and upgrades share.

// shortInterval lets a test wait for several passes.
const shortInterval = "--interval=200ms"

// launch is run for a daemon that may refuse to go on, and exit before it answers a probe.
func (s *scene) launch(args ...string) daemon {
	address := lab.FreeAddress()
	process := theLab.Start(s.env, s.program, slices.Concat([]string{"run", "--metrics-listen", address}, s.settings, args)...)
	s.Cleanup(process.Kill)
	return daemon{Process: process, t: s.T, metrics: "http://" + address}
}

// withNewHome takes away whatever earlier commands kept in the default state folder.
func (s *scene) withNewHome() *scene {
	s.env = append(s.env, "HOME="+theLab.Dir())
	return s
}

func (d daemon) passCount() int {
	return int(max(0, d.metric(`irsad_passes_total{result="success"}`)) + max(0, d.metric(`irsad_passes_total{result="failure"}`)))
}

// finishPasses returns once that many further passes have ended, or the daemon has.
// The first may have begun before the call.
func (d daemon) finishPasses(count int) daemon {
	d.t.Helper()
	goal := d.passCount() + count
	d.await(fmt.Sprint(count, " more passes"), func() bool { return d.Ended() || d.passCount() >= goal })
	return d
}

// awaitSoon is await for what a few passes must bring about, so that a failure does not take the lab's whole time-out.
func (d daemon) awaitSoon(what string, holds func() bool) {
	d.t.Helper()
	const passes = 8
	limit := d.passCount() + passes
	held := false
	d.await(what, func() bool {
		isLate := d.passCount() >= limit
		held = holds()
		return held || isLate
	})
	if !held {
		d.t.Fatalf("waited %d passes in vain until %s; the daemon printed:\n%s", passes, what, d.Output())
	}
}

func (s *scene) publishesSoon(d daemon, ids ...string) {
	s.Helper()
	d.awaitSoon("it publishes "+strings.Join(ids, ", "), func() bool { return slices.Equal(s.publicKeyIDs(), sorted(ids...)) })
}

// hasWarning reports whether the daemon's last pass gave the warning.
func (d daemon) hasWarning(id string) bool { return d.metric(`irsad_warnings{id="`+id+`"}`) > 0 }

// hasWarning is for a command that was run with -o json.
func (o outcome) hasWarning(id string) bool {
	o.t.Helper()
	type warning struct{ ID string }
	return slices.Contains(decode[struct{ Warnings []warning }](o.t, o.Stdout).Warnings, warning{id})
}

// forbidServing fetches the JWKS until the test ends, and fails the test if an answer has the key.
func (s *scene) forbidServing(key *lab.SigningKey) {
	ctx, cancel := context.WithCancel(s.Context())
	web, url := s.Web, s.issuer+"/keys.json"
	var group sync.WaitGroup
	group.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			if strings.Contains(lab.Get(web, url).Body, key.ID) {
				s.Errorf("the revoked key %s was served", key.ID)
				return
			}
		}
	})
	s.Cleanup(func() {
		cancel()
		group.Wait()
	})
}

// refuseCalls fails every call whose action has the prefix, with an error that the SDK does not retry.
func (s *scene) refuseCalls(prefix string) {
	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		if !strings.HasPrefix(call.Action, prefix) {
			return false
		}
		call.Refuse(w, http.StatusBadRequest, "Outage", "AWS had a bad moment")
		return true
	})
}

func (s *scene) removeFiles(paths ...string) {
	s.Helper()
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			s.Fatal(err)
		}
	}
}

// contentOf is "" for a file that does not exist.
func contentOf(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// inNamespace calls the shared cluster at a path below the scene's namespace.
func (s *scene) inNamespace(method, path, body string) string {
	s.Helper()
	answer := sharedCluster().Call(method, "/api/v1/namespaces/"+s.name+"/"+path, body)
	if answer.Status >= http.StatusBadRequest {
		s.Fatalf("%s %s: %s", method, path, answer.Body)
	}
	return answer.Body
}

// secretFile is "" if the Secret in the scene's namespace does not exist.
func (s *scene) secretFile(secret, key string) string {
	s.Helper()
	answer := sharedCluster().Call(http.MethodGet, "/api/v1/namespaces/"+s.name+"/secrets/"+secret, "")
	return string(decode[struct{ Data map[string][]byte }](s.T, answer.Body).Data[key])
}

// withStateInSecrets has the ledger go into the Secret "state", and the CA into "state-ca".
func (s *scene) withStateInSecrets() *scene { return s.with("--state", "secret://"+s.name+"/state") }

func (s *scene) revokedIn(ledger string) (ids []string) {
	s.Helper()
	for _, entry := range decode[struct{ Revoked []struct{ Kid string } }](s.T, ledger).Revoked {
		ids = append(ids, entry.Kid)
	}
	return ids
}

// firstCertificateIn skips any private key that comes before it in the PEM text.
func firstCertificateIn(text string) *x509.Certificate {
	block, rest := pem.Decode([]byte(text))
	for block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	return must(x509.ParseCertificate(block.Bytes))
}

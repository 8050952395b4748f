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

// startDaemonNoWait is startDaemon for a daemon that may exit before it answers a probe.
func (s *scenario) startDaemonNoWait(args ...string) daemon {
	address := lab.FreeAddress()
	process := theLab.Start(s.env, s.program, slices.Concat([]string{"run", "--metrics-listen", address}, s.settings, args)...)
	s.Cleanup(process.Kill)
	return daemon{Process: process, t: s.T, metrics: "http://" + address}
}

// withNewHome gives later commands a new HOME, without what earlier ones kept in the default state folder.
func (s *scenario) withNewHome() *scenario {
	s.env = append(s.env, "HOME="+theLab.Dir())
	return s
}

func (d daemon) passCount() int {
	return int(max(0, d.metric(`irsad_passes_total{result="success"}`)) + max(0, d.metric(`irsad_passes_total{result="failure"}`)))
}

// finishPasses returns once count more passes have ended, or the daemon has exited. The first pass may have begun before the call.
func (d daemon) finishPasses(count int) daemon {
	d.t.Helper()
	goal := d.passCount() + count
	d.await(fmt.Sprint(count, " more passes"), func() bool { return d.Ended() || d.passCount() >= goal })
	return d
}

// awaitSoon is like await, but gives up after a few passes, so that a failure does not take the lab's whole timeout.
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

func (s *scenario) publishesSoon(d daemon, ids ...string) {
	s.Helper()
	d.awaitSoon("it publishes "+strings.Join(ids, ", "), func() bool { return slices.Equal(s.publicKeyIDs(), sorted(ids...)) })
}

// hasWarning reports whether the daemon's last pass gave the warning.
func (d daemon) hasWarning(id string) bool { return d.metric(`irsad_warnings{id="`+id+`"}`) > 0 }

// hasWarning reports whether a command that was run with -o json gave the warning.
func (o outcome) hasWarning(id string) bool {
	o.t.Helper()
	type warning struct{ ID string }
	return slices.Contains(decode[struct{ Warnings []warning }](o.t, o.Stdout).Warnings, warning{id})
}

// forbidServing fetches the JWKS until the test ends, and fails the test if an answer has the key.
func (s *scenario) forbidServing(key *lab.SigningKey) {
	ctx, cancel := context.WithCancel(s.Context())
	web := s.Web
	url := s.issuer + "/keys.json"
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
func (s *scenario) refuseCalls(prefix string) {
	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		if !strings.HasPrefix(call.Action, prefix) {
			return false
		}
		call.Refuse(w, http.StatusBadRequest, "Outage", "AWS had a bad moment")
		return true
	})
}

func (s *scenario) removeFiles(paths ...string) {
	s.Helper()
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			s.Fatal(err)
		}
	}
}

// contentOf returns a file's content, or "" if the file does not exist.
func contentOf(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// inNamespace calls the shared cluster at a path below the scenario's namespace.
func (s *scenario) inNamespace(method, path, body string) string {
	s.Helper()
	answer := sharedCluster().Call(method, "/api/v1/namespaces/"+s.name+"/"+path, body)
	if answer.Status >= http.StatusBadRequest {
		s.Fatalf("%s %s: %s", method, path, answer.Body)
	}
	return answer.Body
}

// secretFile returns one key of a Secret in the scenario's namespace, or "" if the Secret does not exist.
func (s *scenario) secretFile(secret, key string) string {
	s.Helper()
	answer := sharedCluster().Call(http.MethodGet, "/api/v1/namespaces/"+s.name+"/secrets/"+secret, "")
	return string(decode[struct{ Data map[string][]byte }](s.T, answer.Body).Data[key])
}

// withStateInSecrets has the ledger go into the Secret "state", and the CA into "state-ca".
func (s *scenario) withStateInSecrets() *scenario {
	return s.with("--state", "secret://"+s.name+"/state")
}

func (s *scenario) revokedIn(ledger string) (ids []string) {
	s.Helper()
	for _, entry := range decode[struct{ Revoked []struct{ Kid string } }](s.T, ledger).Revoked {
		ids = append(ids, entry.Kid)
	}
	return ids
}

// firstCertificateIn returns the first certificate in PEM text, and skips any private key before it.
func firstCertificateIn(text string) *x509.Certificate {
	block, rest := pem.Decode([]byte(text))
	for block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	return must(x509.ParseCertificate(block.Bytes))
}

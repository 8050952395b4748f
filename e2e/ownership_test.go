package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func TestDestroyRefusesAnotherClustersIssuer(t *testing.T) {
	t.Parallel()
	// Each function creates the shared cluster's issuer, and returns the settings of its hosting.
	for name, create := range map[string]func(*scenario) []string{
		"bucket": func(s *scenario) []string {
			s.inBucket().irsad("apply").succeeds()
			return []string{"--bucket", s.name}
		},
		"server": func(s *scenario) []string {
			stateDir := s.serving(true)
			s.startDaemon().awaitUpToDate()
			s.trustCAIn(stateDir)
			return []string{"--listen", s.address, "--issuer-url", s.issuer, "--state-dir", stateDir}
		},
		"hosted elsewhere": func(s *scenario) []string {
			s.hostedElsewhere(theLab.CA.Issue(ownDomain))
			s.irsad("apply").succeeds()
			return []string{"--issuer-url", s.issuer}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, kubernetes...)
			s.withCluster(sharedCluster())
			hosting := create(s)
			registered := s.provider()

			stranger := s.another(slices.Clone(hosting)...).withNewHome()
			says := []string{"belongs to another cluster"}
			if name == "server" {
				// With a ledger of its own, the second cluster cannot know whose the issuer is.
				stranger.with("--state-dir", theLab.Dir())
				says = nil
			}
			byKey := stranger.another(slices.Clone(stranger.settings)...).with("--no-cluster", "--key", otherCluster().Key.PublicFile)
			apiProxy := stranger.withCluster(otherCluster())
			s.TakeCalls()
			stranger.irsad("destroy", "--yes").fails(says...)
			byKey.irsad("destroy", "--yes").fails(says...)
			s.wroteNothing()
			equal(t, "writes to the other cluster", apiProxy.Writes.Load(), 0)
			equal(t, "provider", s.provider(), registered)
			s.publishes(sharedCluster().Key.ID)

			s.another(hosting...).irsad("destroy", "--yes", "--no-cluster").succeeds()
			s.hasNoProvider()
		})
	}
}

// An origin is a bucket or a web root, with the web server that offers it under the own domain.
type origin struct {
	*scenario
	server     string
	storedJWKS func() string
}

func (s *scenario) bucketOrigin(suffix string) origin {
	o := origin{scenario: s.another(slices.Clone(s.settings)...).withNewHome()}
	o.name += suffix
	o.with("--bucket", o.name)
	o.storedJWKS = func() string { return o.object("keys.json") }
	o.server = theLab.Serve(new(theLab.CA.Issue(ownDomain)), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := lab.Get(s.Web, "https://"+o.name+".s3."+lab.Region+".amazonaws.com"+r.URL.Path)
		w.WriteHeader(max(answer.Status, http.StatusOK))
		fmt.Fprint(w, answer.Body)
	}))
	return o
}

func (s *scenario) webRootOrigin(string) origin {
	root := theLab.Dir()
	return origin{
		scenario:   s.another(slices.Clone(s.settings)...).with("--web-root", root, "--state-dir", theLab.Dir()),
		server:     theLab.Serve(new(theLab.CA.Issue(ownDomain)), http.FileServer(http.Dir(root))),
		storedJWKS: func() string { return contentOf(filepath.Join(root, "keys.json")) },
	}
}

func TestDestroyOfFormerHostingKeepsTheProvider(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		from, to     func(*scenario, string) origin
		appliesAgain bool
	}{
		"bucket to bucket":                {(*scenario).bucketOrigin, (*scenario).bucketOrigin, false},
		"bucket to bucket, applied again": {(*scenario).bucketOrigin, (*scenario).bucketOrigin, true},
		"bucket to folder":                {(*scenario).bucketOrigin, (*scenario).webRootOrigin, false},
		"folder to folder, applied again": {(*scenario).webRootOrigin, (*scenario).webRootOrigin, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, moto...)
			s.issuer = "https://" + ownDomain
			key := s.with("--issuer-url", s.issuer).withKey()
			former, current := c.from(s, "-a"), c.to(s, "-b")
			s.Route(ownDomain, former.server)
			former.irsad("apply").succeeds()
			current.irsad("apply").succeeds()
			s.Route(ownDomain, current.server)
			if c.appliesAgain {
				current.irsad("apply").succeeds()
			}

			before := former.storedJWKS()
			s.TakeCalls()
			former.irsad("destroy", "--yes").fails()
			s.wroteNothing()
			equal(t, "the former JWKS", former.storedJWKS(), before)

			forced := former.irsad("destroy", "--yes", "--force")
			if strings.Contains(former.storedJWKS(), key.ID) {
				t.Errorf("the former hosting still has the key after %s", forced.Result)
			}
			equal(t, "the provider exists", s.provider().Exists, true)
			s.publishes(key.ID)

			current.irsad("destroy", "--yes").succeeds()
			s.hasNoProvider()
		})
	}
}

func TestKeyFilesMustShareAKeyWithTheIssuer(t *testing.T) {
	t.Parallel()
	// Each function sets up an issuer, and returns a key that is known only to the place that the case names.
	for witness, setUp := range map[string]func(*scenario) *lab.SigningKey{
		"the API server": func(s *scenario) *lab.SigningKey {
			s.inBucket().withCluster(sharedCluster())
			s.irsad("apply").succeeds()
			return sharedCluster().Key
		},
		"the ledger": func(s *scenario) *lab.SigningKey {
			recorded := theLab.NewECKey()
			s.inBucket().withCluster(sharedCluster())
			s.irsad("apply", "--key", sharedCluster().Key.PublicFile, "--key", recorded.PublicFile).succeeds()
			return recorded
		},
		"the ledger, with no cluster": func(s *scenario) *lab.SigningKey {
			recorded := theLab.NewECKey()
			s.inBucket().with("--no-cluster").irsad("apply", "--key", recorded.PublicFile).succeeds()
			return recorded
		},
		"the JWKS to adopt": func(s *scenario) *lab.SigningKey {
			published := theLab.NewECKey()
			s.withCluster(sharedCluster())
			s.createByHand(layouts["ccoctl"], *s.jwksOf(sharedCluster().Key, published))
			s.with("--issuer-url", s.issuer, "--adopt", "--unlisted-keys", "keep")
			return published
		},
	} {
		t.Run(witness, func(t *testing.T) {
			s := newScenario(t, kubernetes...)
			unrelated := theLab.NewECKey()
			known := setUp(s)
			before := s.publicKeyIDs()

			s.irsad("apply", "--key", unrelated.PublicFile).fails("keys rotate --next")
			s.publishes(before...)

			s.irsad("apply", "--key", unrelated.PublicFile, "--key", known.PublicFile).succeeds()
			s.publishes(append(before, unrelated.ID)...)
		})
	}
}

func TestDaemonGoesOnWhenItsProvenKeyFileIsReplaced(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	s.withCluster(sharedCluster())
	live, next := sharedCluster().Key, theLab.NewECKey()
	keyFile := theLab.File("sa.pub", live.PublicPEM)
	d := s.startDaemon("--key", keyFile, shortInterval).awaitUpToDate()

	replaceFile(t, keyFile, next.PublicPEM)
	s.publishesSoon(d, live.ID, next.ID)
	equal(t, "irsad_needs_person", d.finishPasses(2).metric("irsad_needs_person"), 0)
}

// refusesANamesake unlabels a Cluster and deletes it, and then creates another of the same name, whose Secrets
// putSecrets writes. The new Cluster has the shared cluster's key. It is returned while irsad refuses it.
func (f fleetScenario) refusesANamesake(putSecrets func(namesake member, old *lab.SigningKey)) member {
	f.with("--no-configmap")
	former := f.member("a", "prod").withKey().create()
	d := f.startDaemon()
	former.awaitState(d, "published")
	former.patch(`{"metadata":{"labels":{"irsad.dev/issuer":null}}}`)
	former.awaitState(d, "unmanaged")
	former.patch(`{"metadata":{"finalizers":null}}`)
	f.call(http.MethodDelete, former.path(), "")

	namesake := f.member("a", "prod")
	namesake.key = sharedCluster().Key
	createAndJudge := func() {
		putSecrets(namesake, former.key)
		namesake.create()
		d.await("the namesake has had a pass", func() bool {
			return slices.Contains([]string{"needs-person", "published", "ready"}, namesake.metadata().Annotations.State)
		})
		namesake.publishes(former.key.ID)
	}
	createAndJudge()
	namesake.finishDeletion()
	namesake.awaitGone(d)
	if !former.provider().Exists {
		f.Fatal("deleting the namesake deleted the former cluster's provider")
	}
	former.publishes(former.key.ID)

	createAndJudge()
	return namesake
}

func (m member) takesOver() {
	m.Helper()
	m.irsad("apply", "--take-over").succeeds()
	equal(m.T, "its own key is published", slices.Contains(m.publicKeyIDs(), m.key.ID), true)
}

func TestNamesakeThatRepeatsAPublicKeyGetsNoIssuer(t *testing.T) {
	namesake := newFleet(t).refusesANamesake(func(namesake member, old *lab.SigningKey) { namesake.withKey(old) })
	// A take-over waits until every source answers.
	namesake.withKubeconfig(sharedCluster().URL, "token: "+lab.AdminToken).takesOver()
}

func TestKeyFileReplacedDuringAnOutageIsPublishedAfterIt(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*scenario, daemon) daemon{
		"SIGHUP": func(_ *scenario, d daemon) daemon {
			d.Signal(syscall.SIGHUP)
			return d.awaitLog("reloaded")
		},
		"restart": func(s *scenario, d daemon) daemon {
			d.Stop()
			return s.startDaemon(shortInterval)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, moto...).inBucket().with("--state-dir", theLab.Dir())
			first, second := s.withKey(), theLab.NewECKey()
			d := s.startDaemon(shortInterval).awaitUpToDate()

			s.refuseCalls("s3:")
			d.awaitLog("step failed")
			replaceFile(t, first.PublicFile, second.PublicPEM)
			d = interrupt(s, d.finishPasses(2)).finishPasses(1)
			s.Intercept(nil)
			s.publishesSoon(d, first.ID, second.ID)

			// No daemon saw this file take the place of a proven one.
			d.Stop()
			replaceFile(t, first.PublicFile, theLab.NewECKey().PublicPEM)
			refused := s.startDaemonNoWait(shortInterval).finishPasses(2)
			equal(t, "it exited, or needs a person", refused.Ended() || refused.metric("irsad_needs_person") != 0, true)
			s.publishes(first.ID, second.ID)
		})
	}
}

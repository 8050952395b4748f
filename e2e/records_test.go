package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/irsad/irsad/e2e/sts"
)

func TestEveryProviderGoesBeforeTheBucket(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	s.withKey()
	s.irsad("apply").succeeds()
	former := s.another()
	s.with("--cloudfront").applyBehindCloudFront("--adopt")

	// Whoever takes the freed name could sign for a provider that remains.
	s.refuseCalls("iam:DeleteOpenIDConnectProvider")
	s.irsad("destroy", "--yes", "--delete-bucket").fails()
	equal(t, "buckets while the providers remain", s.accountState().Buckets, []string{s.name})

	s.Intercept(nil)
	s.TakeCalls()
	s.irsad("destroy", "--yes", "--delete-bucket").succeeds()
	var order []string
	for _, write := range s.TakeWrites() {
		if write.Action == "iam:DeleteOpenIDConnectProvider" || write.Action == "s3:DeleteBucket" {
			order = append(order, write.Action)
		}
	}
	equal(t, "the first deletions", order[:3],
		[]string{"iam:DeleteOpenIDConnectProvider", "iam:DeleteOpenIDConnectProvider", "s3:DeleteBucket"})
	former.hasNoProvider()
	s.hasNoProvider()
	equal(t, "the account", s.accountState(), accountState{Distributions: "[0 0][]"})
}

func TestTimerDoesNotReviveADeletedBucket(t *testing.T) {
	s := newScenario(t, moto...).inBucket().with("--state-dir", theLab.Dir())
	key := s.withKey()
	s.irsad("apply", "--no-revive").succeeds()
	s.irsad("destroy", "--yes", "--delete-bucket").succeeds()
	s.TakeCalls()

	s.irsad("apply", "--no-revive").fails()
	s.wroteNothing()

	s.irsad("apply").succeeds()
	s.publishes(key.ID)
	equal(t, "the provider exists", s.provider().Exists, true)
}

func TestRevocationNamesEveryAccountsProviderAndRoles(t *testing.T) {
	t.Parallel()
	for name, isGiven := range map[string]bool{"by flag": true, "from the ledger": false} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, moto...).inBucket().with("--external-id", "platform")
			s.withKey()
			ownSettings := slices.Clone(s.settings)
			further := s.addAccount()
			further.Restrict("")
			first, second := theLab.NewECKey(), theLab.NewECKey()
			s.irsad("apply", "--key", first.PublicFile, "--key", second.PublicFile).succeeds()
			providers := sorted(s.ProviderARN(s.issuer), further.ProviderARN(s.issuer))
			roles := []string{s.roleFor("here", "shop/api"), further.roleFor("there", "shop/api")}
			unrelated := further.another("--issuer-url", s.issuer+"/other").roleFor("unrelated", "shop/api")
			if !isGiven {
				s.settings = ownSettings
			}

			s.irsad("keys", "revoke", "--yes", "--", first.ID).succeeds(slices.Concat(providers, roles)...).neverShows(unrelated)
			result := decode[struct {
				ProviderARNs []string `json:"provider_arns"`
			}](t, s.irsad("keys", "revoke", "--yes", "-o", "json", "--", second.ID).succeeds().Stdout)
			equal(t, "provider_arns", sorted(result.ProviderARNs...), providers)
		})
	}
}

// newExternallyHosted returns a scenario in which a plain web server hosts the shared cluster's issuer.
func newExternallyHosted(t *testing.T) *scenario {
	t.Helper()
	s := newScenario(t, kubernetes...)
	s.withCluster(sharedCluster())
	s.hostedElsewhere(theLab.CA.Issue(ownDomain))
	return s
}

func TestAnnotationOnTheConfigMapDestroysNothing(t *testing.T) {
	s := newExternallyHosted(t)
	d := s.startDaemon(shortInterval).awaitUpToDate()

	s.inNamespace(http.MethodPatch, "configmaps/trust", `{"metadata":{"annotations":{"irsad.dev/destroyed":"2026-01-01T00:00:00Z"}}}`)
	s.deleteProvider()
	d.awaitSoon("the provider is back", func() bool { return s.provider().Exists })
}

func TestDestroyStopsTheDaemonOfAnIssuerHostedElsewhere(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ isInSecret, hasConfigMap, destroyLacksState bool }{
		"folder":                           {hasConfigMap: true},
		"folder, no ConfigMap":             {},
		"Secret":                           {isInSecret: true, hasConfigMap: true},
		"Secret, no ConfigMap":             {isInSecret: true},
		"Secret that destroy is not given": {isInSecret: true, hasConfigMap: true, destroyLacksState: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newExternallyHosted(t)
			if !c.hasConfigMap {
				s.settings = []string{"--issuer-url", s.issuer, "--no-configmap"}
			}
			destroyer := s.another(slices.Clone(s.settings)...).withNewHome()
			if c.isInSecret {
				s.withStateInSecrets()
			} else {
				s.with("--state-dir", theLab.Dir())
			}
			if !c.destroyLacksState {
				destroyer.settings = s.settings
			}
			d := s.startDaemon(shortInterval).awaitUpToDate()

			destroyer.irsad("destroy", "--yes").succeeds()
			d.finishPasses(3)
			s.hasNoProvider()

			s.withNewHome().irsad("apply").succeeds()
			equal(t, "the provider exists after apply", s.provider().Exists, true)
			s.deleteProvider()
			d.awaitSoon("the daemon keeps the provider again", func() bool { return s.provider().Exists })
		})
	}
}

func TestIssuerHostedElsewhereNeedsNoWritableState(t *testing.T) {
	s := newScenario(t, moto...)
	s.withKey()
	s.hostedElsewhere(theLab.CA.Issue(ownDomain))
	// Not even root can make a folder below a file.
	unwritable := []string{filepath.Join(theLab.File("file", nil), "state")}
	if os.Geteuid() != 0 {
		readOnly := filepath.Join(theLab.Dir(), "state")
		if err := os.Mkdir(readOnly, 0o500); err != nil {
			t.Fatal(err)
		}
		unwritable = append(unwritable, readOnly)
	}

	warns := func(stateDir string) bool {
		return s.irsad("apply", "--state-dir", stateDir, "-o", "json").succeeds().hasWarning("no-ledger")
	}
	for _, stateDir := range unwritable {
		equal(t, "it warns of "+stateDir, warns(stateDir), true)
		equal(t, "the provider exists", s.provider().Exists, true)
		s.deleteProvider()
	}
	equal(t, "it warns of a writable folder", warns(theLab.Dir()), false)
}

func TestReplacedCALosesItsTrustAtOnce(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string][]string{
		"the CA":                           {"ca.pem"},
		"the CA, the ledger and the spare": {"ca.pem", "ledger.json", "spare"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, moto...)
			stateDir := s.serving(true)
			s.withKey()
			s.startDaemon().awaitUpToDate().Stop()
			caFile := filepath.Join(stateDir, "ca.crt")
			old := sts.Thumbprint(firstCertificateIn(contentOf(caFile)))
			for _, file := range lost {
				s.removeFiles(filepath.Join(stateDir, file))
			}

			s.irsad("apply").fails("--adopt")
			equal(t, "thumbprints without consent", s.provider().Thumbprints, []string{old})

			// Nothing serves, so the read-back may fail the command.
			adopted := s.irsad("apply", "--adopt")
			replacement := sts.Thumbprint(firstCertificateIn(contentOf(caFile)))
			if replacement == old {
				t.Fatalf("there is no new CA after %s", adopted.Result)
			}
			equal(t, "thumbprints", s.provider().Thumbprints, []string{replacement})
		})
	}
}

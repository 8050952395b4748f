package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/e2e/lab"
)

// An earlierRelease is a folder of testdata/state, with what an earlier irsad stored.
type earlierRelease string

var earlierReleases = []earlierRelease{"ledger-1", "ledger-2", "ledger-3"}

func (old earlierRelease) path(name string) string {
	return filepath.Join("testdata", "state", string(old), name)
}
func (old earlierRelease) file(name string) string { return string(read(old.path(name))) }

// keyID returns the ID that kube-apiserver gives the key of that name.
func (old earlierRelease) keyID(name string) string {
	block, _ := pem.Decode(read(old.path(name + ".pub")))
	sum := sha256.Sum256(block.Bytes)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// sources returns flags that list the active key, and still list the revoked one.
func (old earlierRelease) sources() []string {
	return []string{"--no-cluster", "--cluster-name", "prod", "--key", old.path("active.pub"), "--key", old.path("revoked.pub")}
}

// restoreProvider creates the provider as the release left it, and returns the ledger with the scenario's account in its ARNs.
func (s *scenario) restoreProvider(old earlierRelease, hosting string) (ledger string) {
	stored := decode[struct {
		Account                      string
		ClientIDs, Thumbprints, Tags []string
	}](s.T, old.file(hosting+"/provider.json"))
	input := &iam.CreateOpenIDConnectProviderInput{Url: &s.issuer, ClientIDList: stored.ClientIDs, ThumbprintList: stored.Thumbprints}
	for _, tag := range stored.Tags {
		key, value, _ := strings.Cut(tag, "=")
		input.Tags = append(input.Tags, iamtypes.Tag{Key: &key, Value: &value})
	}
	must(s.IAM.CreateOpenIDConnectProvider(s.Context(), input))
	return strings.ReplaceAll(old.file(hosting+"/ledger.json"), "::"+stored.Account+":", "::"+s.ID+":")
}

func (s *scenario) hasKeysOf(old earlierRelease) {
	s.Helper()
	s.publishes(old.keyID("active"), old.keyID("retained"))
	states := s.keyStates()
	// The retention has run out, unless the data was made today.
	if states[old.keyID("retained")] == "last-call" {
		states[old.keyID("retained")] = "missing"
	}
	equal(s.T, "states", states, map[string]string{
		old.keyID("active"): "active", old.keyID("retained"): "missing", old.keyID("revoked"): "revoked",
	})
}

// lostFrom returns the paths of the values in old that current lacks. Lists may have grown, or be in another order.
func lostFrom(path string, old, current any) (lost []string) {
	switch old := old.(type) {
	case jsonObject:
		members, _ := current.(jsonObject)
		for name, value := range old {
			// A missing key may have had its last call since.
			if name != "last_call" || old["missing_since"] == nil {
				lost = append(lost, lostFrom(path+"."+name, value, members[name])...)
			}
		}
	case []any:
		elements, _ := current.([]any)
		for i, value := range old {
			if !slices.ContainsFunc(elements, func(element any) bool { return lostFrom("", value, element) == nil }) {
				lost = append(lost, fmt.Sprintf("%s[%d]", path, i))
			}
		}
	default:
		// The next write replaces this stamp with the time of the write that made it.
		isResolved := old == "this-write" && current != nil
		if old != current && !isResolved {
			lost = append(lost, path)
		}
	}
	return lost
}

// upgradesLedger adds a key, which makes irsad write the ledger, and checks that the write loses nothing.
func (s *scenario) upgradesLedger(old string, stored func() string) (added *lab.SigningKey) {
	s.Helper()
	added = theLab.NewECKey()
	s.irsad("apply", "--key", added.PublicFile).succeeds()
	before, after := decode[jsonObject](s.T, old), decode[jsonObject](s.T, stored())
	equal[any](s.T, "the ledger's version", after["version"], 4.0)
	if serial, hasSerial := before["serial"].(float64); hasSerial && after["serial"].(float64) <= serial {
		s.Errorf("the serial went from %v to %v", serial, after["serial"])
	}
	for _, renewed := range []string{"version", "nonce", "epoch", "serial"} {
		delete(before, renewed)
	}
	if lost := lostFrom("", before, after); lost != nil {
		s.Errorf("the write lost %v. The ledger was:\n%s\nIt is:\n%s", lost, old, stored())
	}
	return added
}

func TestServedStateOfEarlierReleasesIsOpenedWhole(t *testing.T) {
	t.Parallel()
	for _, old := range earlierReleases {
		t.Run(string(old), func(t *testing.T) {
			s := newScenario(t, moto...).with(old.sources()...)
			stateDir := s.serving(true)
			ledger, ledgerFile := s.restoreProvider(old, "served"), filepath.Join(stateDir, "ledger.json")
			thumbprints := s.provider().Thumbprints
			if err := os.CopyFS(stateDir, os.DirFS(old.path("served"))); err != nil {
				t.Fatal(err)
			}
			s.removeFiles(filepath.Join(stateDir, "provider.json"))
			// A checkout does not keep the mode of the CA's key.
			replaceFile(t, filepath.Join(stateDir, "ca.pem"), read(old.path("served/ca.pem")))
			s.trust(read(old.path("served/ca.crt")))

			truncated := ledger[:len(ledger)/2]
			replaceFile(t, ledgerFile, []byte(truncated))
			s.irsad("apply").fails("is damaged")
			equal(t, "the truncated ledger", contentOf(ledgerFile), truncated)
			s.wroteNothing()

			replaceFile(t, ledgerFile, []byte(ledger))
			d := s.startDaemon(shortInterval).awaitUpToDate()
			s.hasKeysOf(old)
			equal(t, "the thumbprint", []string{s.status().Thumbprint}, thumbprints)

			added := s.upgradesLedger(ledger, func() string { return contentOf(ledgerFile) })
			s.publishesSoon(d, old.keyID("active"), old.keyID("retained"), added.ID)
			equal(t, "the provider's thumbprints", s.provider().Thumbprints, thumbprints)
			equal(t, "the CA is unchanged", contentOf(filepath.Join(stateDir, "ca.pem")) == old.file("served/ca.pem"), true)
		})
	}
}

func TestBucketOfEarlierReleasesIsOpenedWhole(t *testing.T) {
	t.Parallel()
	for _, old := range earlierReleases {
		t.Run(string(old), func(t *testing.T) {
			s := newScenario(t, moto...).with(old.sources()...)
			s.name = "irsad-" + string(old)
			s.inBucket().createBucket()
			// The name is part of the data, and a repeated run needs it again.
			defer func() {
				for _, key := range s.accountState().Objects {
					s.deleteObject(key)
				}
				must(s.S3.DeleteBucket(t.Context(), &s3.DeleteBucketInput{Bucket: &s.name}))
			}()
			s.setPublicAccessBlock(publicAccessBlock{ACLs: true})
			must(s.S3.PutBucketPolicy(t.Context(), &s3.PutBucketPolicyInput{Bucket: &s.name, Policy: new(old.file("bucket/policy.json"))}))
			s.putObject("keys.json", old.file("bucket/keys.json"))
			s.putObject(discoveryKey, old.file("bucket/openid-configuration"))
			ledger := s.restoreProvider(old, "bucket")
			thumbprints := s.provider().Thumbprints

			truncated := ledger[:len(ledger)/2]
			s.putObject(ledgerKey, truncated)
			s.irsad("apply").fails("is damaged")
			s.wroteNothing()

			s.putObject(ledgerKey, ledger)
			equal(t, "it finds a foreign key", s.irsad("apply", "-o", "json").succeeds().hasWarning("foreign-key"), false)
			s.hasKeysOf(old)
			equal(t, "the discovery document", s.object(discoveryKey), old.file("bucket/openid-configuration"))

			added := s.upgradesLedger(ledger, func() string { return s.object(ledgerKey) })
			s.publishes(old.keyID("active"), old.keyID("retained"), added.ID)
			equal(t, "the provider's thumbprints", s.provider().Thumbprints, thumbprints)
		})
	}
}

func TestWebhookCAOfAnEarlierReleaseIsKept(t *testing.T) {
	s := newScenario(t, kubernetes...)
	apiProxy := s.withCluster(sharedCluster())
	s.inNamespace(http.MethodPost, "secrets", earlierRelease("ledger-2").file("webhook-secret.json"))
	ca := s.secretFile("webhook-ca", "ca.pem")
	store := func(content string) {
		s.inNamespace(http.MethodPatch, "secrets/webhook-ca", fmt.Sprintf(`{"data":{"ca.pem":%q}}`, encoded([]byte(content))))
	}
	start := func() (daemon, string) {
		process, url, _ := startWebhook(t, apiProxy.Kubeconfig, slices.Concat(regionFlags, []string{
			"--namespace", s.name, "--no-scan", "--tls-host", "127.0.0.1", "--tls-secret", "webhook-ca", "--webhook-configuration", s.name,
		})...)
		return daemon{Process: process, t: t}, url
	}

	truncated := ca[:len(ca)/2]
	store(truncated)
	refusing, _ := start()
	refusing.awaitLog("is damaged").Kill()
	equal(t, "the truncated CA", s.secretFile("webhook-ca", "ca.pem"), truncated)

	store(ca)
	d, url := start()
	d.awaitLog("certificate issued")
	_, served := servedChain(url)
	equal(t, "the served CA", served, firstCertificateIn(ca).Raw)
	equal(t, "the Secret is unchanged", s.secretFile("webhook-ca", "ca.pem") == ca, true)
}

// TestACMEStateOfAnEarlierReleaseIsKept has no route to the ACME server, so the certificate can only be the stored one.
func TestACMEStateOfAnEarlierReleaseIsKept(t *testing.T) {
	const r = earlierRelease("ledger-3")
	s := newScenario(t, moto...).with("--no-iam")
	s.withKey()
	s.serving(true)
	s.with("--acme", "--acme-directory", "https://acme.example.com/dir", "--issuer-ca", r.path("acme/root.crt"))
	state := r.file("acme/acme.json")

	truncated := theLab.File("acme.json", []byte(state[:len(state)/2]))
	s.startDaemonNoWait("--state-dir", filepath.Dir(truncated)).awaitLog("is damaged").Kill()
	equal(t, "the truncated state is unchanged", contentOf(truncated) == state[:len(state)/2], true)

	whole := theLab.File("acme.json", []byte(state))
	s.startDaemon("--state-dir", filepath.Dir(whole)).awaitUpToDate()
	stored := firstCertificateIn(decode[struct{ Certificate string }](t, state).Certificate)
	equal(t, "the stored certificate is served", stored.Equal(s.leafAt(s.address, acmeHost)), true)
	equal(t, "members that were lost", lostFrom("", decode[jsonObject](t, state), decode[jsonObject](t, contentOf(whole))), nil)
}

func TestRosterOfAnEarlierReleaseIsKept(t *testing.T) {
	f := newFleet(t)
	// A member of another namespace has the bucket created.
	f.member("a", "first").withKey().create().applied()
	m := f.member("b", "test").withKey().create()
	roster := earlierRelease("ledger-3").file("namespace.roster")
	key := "fleet/.irsad/" + m.namespace + ".roster"

	truncated := roster[:len(roster)/2]
	f.putObject(key, truncated)
	m.irsad("apply").fails(".roster")
	equal(t, "the truncated roster", f.object(key), truncated)
	m.hasNoProvider()

	f.putObject(key, roster)
	m.applied().publishes(m.key.ID)
	equal(t, "names", decode[struct{ Names []string }](t, f.object(key)).Names, []string{"prod", "staging", "test"})
}

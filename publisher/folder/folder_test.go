package folder

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/publishertest"
)

var testIssuer = testkeys.Must(issuer.New("https://oidc.example.com/prod", "openid/v1/jwks"))

func hostIn(root string) publishertest.Host {
	dir := publishertest.Dir(root)
	get := func(path string) []byte { return testkeys.Must(dir.Read(path)) }
	return publishertest.Host{Publisher: New(root), Issuer: testIssuer, Storage: dir, Get: get}
}

func TestConformance(t *testing.T) {
	publishertest.Run(t, func(t *testing.T) publishertest.Host {
		t.Helper()
		return hostIn(t.TempDir())
	})
}

func TestAWebServerOfAnotherUserCanReadTheDocuments(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	root := t.TempDir()
	publishertest.NewDriver(t, hostIn(root)).MustApply(publishertest.NewKeys())
	for path, want := range map[string]fs.FileMode{
		".well-known": 0o755, issuer.DiscoveryPath: 0o644, "openid": 0o755, "openid/v1": 0o755, "openid/v1/jwks": 0o644,
	} {
		if got := testkeys.Must(os.Stat(filepath.Join(root, path))).Mode().Perm(); got != want {
			t.Errorf("%s has the mode %s, want %s", path, got, want)
		}
	}
}

func TestADocumentThatCannotBeReadFailsTheDocumentsStep(t *testing.T) {
	driver := publishertest.NewDriver(t, hostIn(t.TempDir()))
	driver.Write(testIssuer.JWKSPath()+"/file", nil) // This puts a folder in the place of the JWKS.
	recorder := plan.NewDryRun()
	_, err := driver.Publisher.Read(t.Context(), recorder, driver.Location())
	recorder.Fail(plan.StepLedger, err)
	driver.WantStatus(recorder.Report(), plan.StepDocuments, plan.Failed)
}

func TestDeleteBucketIsRefused(t *testing.T) {
	if New(t.TempDir()).BeginTeardown(t.Context(), plan.NewDryRun(), publisher.TeardownOptions{DeleteBucket: true}) == nil {
		t.Error("BeginTeardown accepts DeleteBucket for a folder")
	}
}

// These rules are those of publisher.Documents, so they hold for a bucket too.
func TestAdoptionNeverChangesTheIssuerOrLosesItsKeys(t *testing.T) {
	discoveryOf := func(url, jwksPath string) []byte { return testkeys.Must(issuer.New(url, jwksPath)).Discovery() }
	for name, c := range map[string]struct {
		discovery []byte
		hasJWKS   bool
		want      plan.Status
	}{
		"the same issuer":                    {testIssuer.Discovery(), true, plan.Changed},
		"another issuer":                     {discoveryOf("https://oidc.example.com/dev", testIssuer.JWKSPath()), true, plan.Failed},
		"keys at another path":               {discoveryOf(testIssuer.URL(), "keys.json"), false, plan.Failed},
		"keys at another path, and a copy":   {discoveryOf(testIssuer.URL(), "keys.json"), true, plan.Changed},
		"a file that is no discovery at all": {[]byte("<html>"), false, plan.Changed},
	} {
		t.Run(name, func(t *testing.T) {
			driver := publishertest.NewDriver(t, hostIn(t.TempDir()))
			driver.Adopt = true
			set := publishertest.NewKeys()
			driver.Write(issuer.DiscoveryPath, c.discovery)
			if c.hasJWKS {
				driver.Write(testIssuer.JWKSPath(), issuer.JWKS(set))
			}
			driver.WantStatus(driver.Apply(set), plan.StepDocuments, c.want)
		})
	}
}

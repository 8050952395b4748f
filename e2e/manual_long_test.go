//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func (r *manualReader) saveFile(name, content string) {
	r.Helper()
	equal(r.T, "saving "+name, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600), nil)
}

// TestManualFromStartToEnd starts from a cluster that signs with the issuer already. The tests of migrate cover how it gets there.
func TestManualFromStartToEnd(t *testing.T) {
	r := newManualReader(newScenario(t, lab.Programs...))
	key := theLab.NewRSAKey()
	cluster, _ := r.ownCluster(key)
	cluster.MustKubectl("create", "serviceaccount", "default")
	cluster.MustKubectl("create", "namespace", "shop")
	cluster.MustKubectl("create", "namespace", "ack")

	r.runExample("README.md", "irsad init").succeeds("Done: 7 changes made", "Done: every API server")
	r.runExample("README.md", "irsad role create").
		fails("Created the role", "pass  sts.exchange", "The first broken link is injection.webhook")

	r.saveFile("uploads.json", `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:PutObject","Resource":"*"}]}`)
	r.runExample("docs/tasks/roles.md", "irsad role list").
		succeeds("put the inline policy uploads", "Deleted the role arn:aws:iam::"+r.ID+":role/shop.api")
	r.saveFile("roles.yaml", r.example("docs/tasks/roles.md", "roles:"))
	r.runScript("irsad role create --file roles.yaml --plan").succeeds("shop.api", "shop-workers")
	r.runExample("docs/tasks/roles.md", "envsubst").succeeds("role/shop-api")
	r.substitutions = append(r.substitutions, "ROLE_ARN", "arn:aws:iam::"+r.ID+":role/shop-api")
	r.runExample("docs/tasks/roles.md", "assume-role-with-web-identity").succeeds("assumed-role/shop-api/check")
	r.runExample("docs/tasks/monitoring.md", "irsad-canary").succeeds("role/irsad-canary")
	r.runScript("dot() { cat; }\n" + r.example("docs/tasks/audit.md", "irsad audit")).succeeds("Findings: 0 fail")

	cluster.MustKubectl("-n", "ack", "create", "deployment", "ack-s3", "--image", "example.com/controller")
	r.runExample("docs/tasks/config-file.md", "--as patch").succeeds("secret/aws-config created", "ack-s3 patched")

	r.runExample("docs/tasks/rotation.md", "--next").succeeds("next  2. Wait out the caches")
	r.substitutions = append(r.substitutions, "KID", key.ID)
	r.runExample("docs/tasks/rotation.md", "keys revoke").succeeds("no longer shows it")
	r.runExample("docs/tasks/destroy.md", "--dry-run").succeeds("Destroyed")
	r.publishes()
}

// TestManualsWaysToHost needs no cluster: a key file stands in for it.
func TestManualsWaysToHost(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ page, mark, says string }{
		{"docs/tasks/hosting.md", "--prefix prod", ".amazonaws.com/prod answers anonymously"},
		{"docs/tasks/hosting.md", "--cloudfront", ".cloudfront.net/prod answers anonymously"},
	} {
		t.Run(c.mark, func(t *testing.T) {
			r := newManualReader(newScenario(t, moto...))
			r.env = append(r.env, "IRSAD_NO_CLUSTER=true", "IRSAD_KEY="+theLab.NewECKey().PublicFile)
			r.runExample(c.page, c.mark).succeeds(c.says)
		})
	}
	t.Run("docs/tasks/bootstrap.md", func(t *testing.T) {
		r := newManualReader(newScenario(t, moto...))
		r.runExample("docs/tasks/bootstrap.md", "keys generate").succeeds("--service-account-issuer=" + r.issuer)
		equal(t, "published keys", len(r.publicKeyIDs()), 1)
		r.runExample("docs/tasks/bootstrap.md", "render ignition").fails("64 hex digits")
		r.substitutions = append(r.substitutions, "CHECKSUM", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855")
		r.runExample("docs/tasks/bootstrap.md", "render ignition").succeeds()
		contains(t, string(read(filepath.Join(r.dir, "irsad.ign"))), "irsad-apply.timer")
	})
}

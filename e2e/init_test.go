package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func newConfigPath() string { return filepath.Join(theLab.Dir(), "irsad.yaml") }

func checkInitWroteNothing(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		t.Errorf("a refused init left %s behind", path)
	}
}

func TestInitWritesWhatPlanReads(t *testing.T) {
	s := newScenario(t, kubernetes...)
	apiProxy := sharedCluster().NewProxy()
	file := newConfigPath()
	cluster := "--kubeconfig=" + must(filepath.Rel(must(os.Getwd()), apiProxy.Kubeconfig))

	s.irsad("init", "--file", file, cluster).fails("no terminal", "--bucket NAME")
	s.irsad("init", "--file", file, cluster, "--bucket", "with.dots").fails("--bucket", "dots")
	s.irsad("init", "--file", file, cluster, "--bucket", s.name, "--distro", "managed").fails("No tool can help", lab.DefaultIssuer)
	checkInitWroteNothing(t, file)

	s.irsad("init", "--file", file, cluster, "--bucket", s.name, "--distro", "talos", "--cluster-name", "no: 007", "--adopt").
		succeeds(lab.DefaultIssuer, "irsad apply --config "+file, "irsad migrate --config "+file+" --distro talos")
	written := string(read(file))
	contains(t, written, "\n# the NAME of the S3 bucket", "\nregion: "+lab.Region, "'no: 007'")
	s.irsad("plan", "--config", file).succeeds("https://"+s.name+".s3."+lab.Region+".amazonaws.com", apiProxy.URL, "to create")

	s.irsad("init", "--file", file, cluster, "--bucket", "another").fails("never overwrites")
	equal(t, "the file", string(read(file)), written)
	equal(t, "writes to the cluster", apiProxy.Writes.Load(), 0)
	s.wroteNothing()
}

func TestInitOnlyRegistersAManagedClustersIssuer(t *testing.T) {
	provider := newScenario(t, kubernetes...).inBucket()
	server := theLab.NewCluster(provider.withKey(), provider.issuer)
	t.Cleanup(func() { server.Kill() })
	server.MustKubectl("create", "-f", theLab.File("node.json",
		[]byte(`{"apiVersion":"v1","kind":"Node","metadata":{"name":"n","labels":{"doks.digitalocean.com/node-id":"1"}}}`)))
	s := provider.another("--kubeconfig", server.Kubeconfig)
	file := newConfigPath()

	s.irsad("init", "--file", file).fails("could not be read as STS would", "no tool can help")
	provider.irsad("apply", "--no-iam").succeeds()
	s.irsad("init", "--file", file, "--bucket", "mirror").fails("cannot be changed")
	checkInitWroteNothing(t, file)

	type result struct {
		Distro       string
		IssuerURL    string `json:"issuer_url"`
		RegisterOnly bool   `json:"register_only"`
	}
	answer := s.irsad("init", "--file", file, "-o", "json").succeeds()
	equal(t, "the result", decode[result](t, answer.Stdout), result{"managed", provider.issuer, true})
	answer.neverSays("migrate")
	s.TakeCalls() // This forgets the calls that published the issuer.
	s.another().irsad("apply", "--config", file).succeeds("oidc-provider/" + strings.TrimPrefix(provider.issuer, "https://"))
	equal(t, "writes to AWS", len(s.TakeWrites()), 1)

	server.CreateServiceAccount("default", "default")
	s.irsad("migrate", "--config", file).succeeds("Done")
	s.irsad("migrate", "--bucket", "mirror").fails("cannot be changed").neverSays("service-account-issuer")
}

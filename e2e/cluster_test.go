package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func TestRunningClusterIsSentToMigrate(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	s.withCluster(sharedCluster())
	// Setting that flag in one step would refuse every token in use.
	s.irsad("apply").succeeds("does not sign with this issuer yet", "irsad migrate --").neverSays("--service-account-issuer")
	s.publishes(sharedCluster().Key.ID)
}

func TestWaysToFindTheCluster(t *testing.T) {
	s := newScenario(t, kubernetes...)
	cluster := sharedCluster()
	plugin := theLab.File("plugin",
		[]byte(`test -z "$AWS_PROFILE" && echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"`+
			lab.AdminToken+`"}}'`))
	withPlugin := theLab.Kubeconfig(cluster.URL,
		"exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: sh, args: ["+plugin+"]}")
	s.env = append(s.env, "AWS_CONFIG_FILE="+theLab.File("config", []byte("[profile mine]\nregion = eu-west-1\n")))

	s.irsad("keys", "list").fails("found no cluster", "--no-cluster")
	s.irsad("keys", "list", "--kubeconfig", withPlugin, "--aws-profile", "mine").succeeds(cluster.Key.ID)
	s.irsad("keys", "list", "--kubeconfig", cluster.Kubeconfig, "--context", "lab").succeeds(cluster.Key.ID)
	s.irsad("keys", "list", "--kubeconfig", cluster.Kubeconfig, "--context", "typo").fails("typo", "--context")
	s.irsad("keys", "list", "--kubeconfig", theLab.Kubeconfig(cluster.URL, "token: wrong")).fails("refused the credentials")

	s.env = append(s.env, "IRSAD_TOKEN="+lab.AdminToken)
	s.irsad("render", "jwks", "--server", cluster.URL, "--certificate-authority", theLab.CA.File).succeeds(cluster.Key.ID)
	s.irsad("render", "jwks", "--server", cluster.URL, "--certificate-authority", theLab.NewCA("other").File).fails("unknown authority")
}

func TestKeysOverUnverifiedTLSAreRefused(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	cluster := sharedCluster()
	insecure := strings.Replace(string(read(cluster.Kubeconfig)),
		fmt.Sprintf("certificate-authority: %q", theLab.CA.File), "insecure-skip-tls-verify: true", 1)
	plain := "http://" + theLab.Serve(nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, cluster.MustKubectl("get", "--raw", "/openid/v1/jwks"))
	}))
	redirecting := "https://" + theLab.Serve(new(theLab.CA.Issue("127.0.0.1")), http.RedirectHandler(plain, http.StatusFound))

	s.irsad("apply", "--kubeconfig", theLab.File("kubeconfig", []byte(insecure))).fails("not verified TLS")
	s.irsad("apply", "--server", plain).fails("not verified TLS")
	s.irsad("apply", "--kubeconfig", theLab.Kubeconfig(redirecting, "token: x")).fails("redirect")
	s.wroteNothing()
}

func TestDiscoveryRightsAloneAreEnough(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	cluster := sharedCluster()
	s.with("--kubeconfig", theLab.Kubeconfig(cluster.URL, "token: "+lab.LimitedToken))
	s.irsad("apply").fails("ClusterRole system:service-account-issuer-discovery")
	s.wroteNothing()

	cluster.MustKubectl("create", "clusterrolebinding", s.name,
		"--clusterrole", "system:service-account-issuer-discovery", "--user", "limited")
	defer cluster.MustKubectl("delete", "clusterrolebinding", s.name)
	if err := cluster.Await("the binding holds", func() bool { return s.irsad("keys", "list").Code == 0 }); err != nil {
		t.Fatal(err)
	}
	s.irsad("apply").fails(`"get" on configmaps`, "--no-configmap")
	s.publishes(cluster.Key.ID)
	s.irsad("apply", "--no-configmap").succeeds()
}

func TestFilesAreCheckedAgainstTheCluster(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	s.withCluster(sharedCluster())
	live, next := sharedCluster().Key, theLab.NewECKey()

	s.irsad("apply", "--key", next.PublicFile).fails("no key in common", "--context")
	s.wroteNothing()

	s.irsad("apply", "--key", live.PrivateFile).succeeds().neverSays("no API server lists")
	s.irsad("apply", "--key", live.PublicFile, "--key", next.PublicFile).succeeds("no API server lists the key " + next.ID)
	s.publishes(live.ID, next.ID)
}

func TestClusterWithoutAJWKSEndpoint(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	cluster := theLab.NewCluster(theLab.NewRSAKey(), "rke")
	t.Cleanup(cluster.Kill)
	s.withCluster(cluster)

	s.irsad("apply").fails("no JWKS endpoint", "--key")
	s.wroteNothing()
	s.irsad("apply", "--key", cluster.Key.PrivateFile).succeeds("irsad migrate --")
	s.publishes(cluster.Key.ID)
}

func (s *scenario) configMap() map[string]string {
	s.Helper()
	configMap := sharedCluster().MustCall(http.MethodGet, "/api/v1/namespaces/"+s.name+"/configmaps/trust", "")
	return decode[struct{ Data map[string]string }](s.T, configMap).Data
}

func TestConfigMap(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket().with("--audience", "sts.amazonaws.com", "--audience", "openshift")
	cluster := sharedCluster()
	s.withCluster(cluster)
	cluster.MustKubectl("create", "configmap", "-n", s.name, "trust", "--from-literal=trust-policy.json=theirs", "--from-literal=note=kept")

	s.irsad("apply").fails("irsad did not create it", "--adopt")
	equal(t, "their ConfigMap", s.configMap(), map[string]string{"trust-policy.json": "theirs", "note": "kept"})

	s.irsad("apply", "--adopt").succeeds()
	want := map[string]string{
		"trust-policy.json": strings.TrimSpace(s.irsad("render", "trust-policy", "--cluster-api").
			succeeds("ForAnyValue:StringLike").Stdout),
		"trust-policy-strict.json": strings.TrimSpace(s.irsad("render", "trust-policy").succeeds("openshift").Stdout),
		"issuer-url":               s.issuer, "provider-arn": s.ProviderARN(s.issuer), "note": "kept",
	}
	equal(t, "the ConfigMap", s.configMap(), want)

	cluster.MustKubectl("patch", "configmap", "-n", s.name, "trust", "-p", `{"data":{"provider-arn":"edited"}}`)
	s.irsad("apply").succeeds("1 change made")
	s.irsad("apply", "--prefix", "second").fails("is kept for the issuer")
	equal(t, "the ConfigMap", s.configMap(), want)

	s.irsad("apply", "--configmap", "absent/trust").fails("create the namespace")
}

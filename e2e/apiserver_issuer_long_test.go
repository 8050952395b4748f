//go:build long

package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// TestAPIServerAsIssuerWithAWrongSetting starts an API server for each fault, because the flags differ.
func TestAPIServerAsIssuerWithAWrongSetting(t *testing.T) {
	t.Parallel()
	const jwksFix = "--service-account-jwks-uri=https://" + apiServerHost + "/openid/v1/jwks"
	startBound := func(api *apiServerIssuer) {
		api.start(api.issuer)
		api.bind()
		api.await("the binding counts", func() bool { return lab.Get(api.outside, api.issuer+"/openid/v1/jwks").Status != http.StatusForbidden })
	}
	t.Run("anonymous callers are refused", func(t *testing.T) {
		api := newAPIServerIssuer(t)
		replaceFile(t, api.file("irsad-authentication.yaml"),
			[]byte(strings.Replace(api.part("authentication"), "  - path: /openid/v1/jwks\n", "", 1)))
		startBound(api)
		api.isRefused("401 Unauthorized", "jwks.fetch", "--part authentication")
	})
	t.Run("no binding, and then the default jwks_uri", func(t *testing.T) {
		api := newAPIServerIssuer(t)
		api.cluster.Flags = slices.DeleteFunc(api.cluster.Flags, func(flag string) bool { return flag == jwksFix })
		api.start(api.issuer)
		api.isRefused("403 Forbidden", "discovery.fetch", "--part rbac")
		api.bind()
		api.await("the binding counts", func() bool { return lab.Get(api.outside, api.issuer+"/openid/v1/jwks").Status == http.StatusOK })
		api.isRefused("port 443 only", "discovery.document", jwksFix)
	})
	t.Run("a private jwks_uri that irsad can reach", func(t *testing.T) {
		api := newAPIServerIssuer(t)
		api.cluster.Flags = append(api.cluster.Flags, "--service-account-jwks-uri=https://kubernetes.default.svc/openid/v1/jwks")
		api.Route("kubernetes.default.svc", strings.TrimPrefix(api.cluster.URL, "https://"))
		startBound(api)
		api.isRefused("its host is private", "discovery.document", jwksFix)
	})
}

func TestKubeadmTakesTheAPIServerIssuersFlags(t *testing.T) {
	api := newAPIServerIssuer(t)
	scratch := theLab.Dir()
	config := strings.Replace(string(read(api.kubeadmCfg)), "apiServer: {certSANs: [127.0.0.1]}\n", api.part("kubeadm"), 1)
	outcome{lab.Run(append(api.env, "KUBEADM_INIT_DRYRUN_DIR="+scratch), "kubeadm", "init", "phase", "control-plane", "apiserver",
		"--dry-run", "--config", theLab.File("kubeadm.yaml", []byte(config))), t}.
		succeeds()
	manifest := string(read(filepath.Join(scratch, "kube-apiserver.yaml")))
	contains(t, manifest, append(strings.Fields(api.part("flags")), "mountPath: "+api.dir)...)
}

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

// Each of these faults takes a start of its own.
func TestAPIServerAsIssuerWithAWrongSetting(t *testing.T) {
	t.Parallel()
	const jwksFix = "--service-account-jwks-uri=https://" + ownIssuerHost + "/openid/v1/jwks"
	startBound := func(o *ownIssuer) {
		o.start(o.issuer)
		o.bind()
		o.await("the binding counts", func() bool { return lab.Get(o.outside, o.issuer+"/openid/v1/jwks").Status != http.StatusForbidden })
	}
	t.Run("anonymous callers are refused", func(t *testing.T) {
		o := planOwnIssuer(t)
		replaceFile(t, o.file("irsad-authentication.yaml"), []byte(strings.Replace(o.part("authentication"), "  - path: /openid/v1/jwks\n", "", 1)))
		startBound(o)
		o.isRefused("401 Unauthorized", "jwks.fetch", "--part authentication")
	})
	t.Run("no binding, and then the default jwks_uri", func(t *testing.T) {
		o := planOwnIssuer(t)
		o.cluster.Flags = slices.DeleteFunc(o.cluster.Flags, func(flag string) bool { return flag == jwksFix })
		o.start(o.issuer)
		o.isRefused("403 Forbidden", "discovery.fetch", "--part rbac")
		o.bind()
		o.await("the binding counts", func() bool { return lab.Get(o.outside, o.issuer+"/openid/v1/jwks").Status == http.StatusOK })
		o.isRefused("port 443 only", "discovery.document", jwksFix)
	})
	t.Run("a private jwks_uri that irsad can reach", func(t *testing.T) {
		o := planOwnIssuer(t)
		o.cluster.Flags = append(o.cluster.Flags, "--service-account-jwks-uri=https://kubernetes.default.svc/openid/v1/jwks")
		o.Route("kubernetes.default.svc", strings.TrimPrefix(o.cluster.URL, "https://"))
		startBound(o)
		o.isRefused("its host is private", "discovery.document", jwksFix)
	})
}

func TestKubeadmTakesTheAPIServerIssuersFlags(t *testing.T) {
	o := planOwnIssuer(t)
	scratch := theLab.Dir()
	config := strings.Replace(string(read(o.kubeadmCfg)), "apiServer: {certSANs: [127.0.0.1]}\n", o.part("kubeadm"), 1)
	outcome{lab.Run(append(o.env, "KUBEADM_INIT_DRYRUN_DIR="+scratch), "kubeadm", "init", "phase", "control-plane", "apiserver",
		"--dry-run", "--config", theLab.File("kubeadm.yaml", []byte(config))), t}.
		succeeds()
	manifest := string(read(filepath.Join(scratch, "kube-apiserver.yaml")))
	contains(t, manifest, append(strings.Fields(o.part("flags")), "mountPath: "+o.dir)...)
}

package apiissuer

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/irsad/irsad/issuer"
)

// A Part is one piece of the set-up, fit for a file or a pipe.
type Part string

// The parts.
const (
	RBAC           Part = "rbac"
	Authentication Part = "authentication"
	Certificate    Part = "certificate"
	Flags          Part = "flags"
	Kubeadm        Part = "kubeadm"
	Forward        Part = "forward"
	AWSCluster     Part = "awscluster"
	ControlPlane   Part = "kubeadmcontrolplane"
)

// PartNames lists them for people.
const PartNames = "rbac, authentication, certificate, flags, kubeadm, forward, awscluster or kubeadmcontrolplane"

// IsYAML reports whether the part has a JSON form.
func (p Part) IsYAML() bool {
	return p == RBAC || p == Authentication || p == Kubeadm || p == AWSCluster || p == ControlPlane
}

// DefaultDir is one that kubeadm mounts into the API server's pod already.
const DefaultDir = "/etc/kubernetes/pki"

const (
	authenticationFile = "irsad-authentication.yaml"
	certificateFile    = "irsad-issuer.crt"
	keyFile            = "irsad-issuer.key"
)

// A Recipe renders the parts. Its host and folder hold nothing that YAML or a shell would read.
type Recipe struct {
	issuer issuer.Issuer
	dir    string
}

// plainPath also has no comma or colon, at which --tls-sni-cert-key splits.
var plainPath = regexp.MustCompile(`^/[A-Za-z0-9._/-]*$`)

// NewRecipe takes the folder of the control-plane nodes that holds the cluster's CA.
func NewRecipe(issuerURL, dir string) (Recipe, error) {
	iss, err := Parse(issuerURL)
	switch {
	case err != nil:
		return Recipe{}, fmt.Errorf("--issuer-url: %w", err)
	case !plainPath.MatchString(dir):
		return Recipe{}, fmt.Errorf("--pki-dir: %.100q must be an absolute path of letters, digits and . _ - /", dir)
	}
	return Recipe{issuer: iss, dir: path.Clean(dir)}, nil
}

// Render returns one part.
func (r Recipe) Render(part Part) (string, error) {
	switch part {
	case RBAC:
		return binding, nil
	case Authentication:
		return authentication, nil
	case Certificate:
		return r.certificateScript(), nil
	case Flags:
		return r.eachFlag("--%s=%s\n"), nil
	case Kubeadm:
		return r.extraArgs(), nil
	case Forward:
		return forwardScript, nil
	case AWSCluster:
		return awsCluster, nil
	case ControlPlane:
		return r.controlPlane(), nil
	}
	return "", fmt.Errorf("--part: %.100q must be %s", part, PartNames)
}

const binding = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: irsad-anonymous-issuer-discovery
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:service-account-issuer-discovery
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: system:anonymous
`

const authentication = `apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthenticationConfiguration
anonymous:
  enabled: true
  conditions:
  # STS
  - path: /` + issuer.DiscoveryPath + `
  - path: /` + JWKSPath + `
  # Probes of the kubelet and of load balancers
  - path: /livez
  - path: /readyz
  - path: /healthz
  # kubeadm join
  - path: /api/v1/namespaces/kube-public/configmaps/cluster-info
`

// certificateScript keeps the key, so that one rename replaces the pair under a running server.
func (r Recipe) certificateScript() string {
	return `#!/bin/sh
set -eu
umask 077
cd ` + r.dir + `
ca_cert=${CA_CERT:-ca.crt} ca_key=${CA_KEY:-ca.key}
cert=` + certificateFile + ` key=` + keyFile + `
trap 'rm -f $cert.ext $cert.csr $cert.new' EXIT
[ -s $key ] || openssl genrsa -out $key 2048
printf '%s\n' subjectAltName=DNS:` + r.issuer.Hostname() + ` extendedKeyUsage=serverAuth \
  keyUsage=critical,digitalSignature,keyEncipherment basicConstraints=critical,CA:FALSE \
  authorityKeyIdentifier=keyid > $cert.ext
openssl req -new -key $key -subj /CN=irsad-issuer -out $cert.csr
openssl x509 -req -in $cert.csr -extfile $cert.ext -CA "$ca_cert" -CAkey "$ca_key" \
  -set_serial "0x$(openssl rand -hex 16)" -sha256 -days 3650 -out $cert.new
openssl x509 -in "$ca_cert" >> $cert.new
mv $cert.new $cert
`
}

// eachFlag formats each name and value. The issuer is never among them: alone, it would void every token.
func (r Recipe) eachFlag(format string) string {
	return fmt.Sprintf(format, "service-account-jwks-uri", r.issuer.JWKSURL()) +
		fmt.Sprintf(format, "authentication-config", r.file(authenticationFile)) +
		fmt.Sprintf(format, "tls-sni-cert-key", r.file(certificateFile)+","+r.file(keyFile)+":"+r.issuer.Hostname())
}

func (r Recipe) file(name string) string { return path.Join(r.dir, name) }

func (r Recipe) extraArgs() string {
	return "apiServer:\n  extraArgs:\n" + r.eachFlag("  - name: %s\n    value: %q\n")
}

func indent(depth int, text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			indented.WriteString(strings.Repeat(" ", depth))
		}
		indented.WriteString(line)
	}
	return indented.String()
}

package apiissuer

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/irsad/irsad/issuer"
)

// A Part is one piece of the configuration, which can be written to a file or piped to a command as it is.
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

// PartNames lists the parts, for help and error messages.
const PartNames = "rbac, authentication, certificate, flags, kubeadm, forward, awscluster or kubeadmcontrolplane"

// IsYAML reports whether the part has a JSON form.
func (p Part) IsYAML() bool {
	return p == RBAC || p == Authentication || p == Kubeadm || p == AWSCluster || p == ControlPlane
}

// DefaultDir is the default directory for the files, chosen because kubeadm mounts it into the API server's pod already.
const DefaultDir = "/etc/kubernetes/pki"

const (
	authenticationFile = "irsad-authentication.yaml"
	certificateFile    = "irsad-issuer.crt"
	keyFile            = "irsad-issuer.key"
)

// A Recipe renders the parts. NewRecipe ensures that its host and directory need no quoting in YAML or in a shell.
type Recipe struct {
	issuer issuer.Issuer
	dir    string
}

// plainPath matches a path that needs no quoting. It also excludes commas and colons, at which --tls-sni-cert-key splits its value.
var plainPath = regexp.MustCompile(`^/[A-Za-z0-9._/-]*$`)

// NewRecipe returns the recipe for an issuer. dir is the directory on the control-plane nodes that holds the cluster's CA.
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
		return clusterRoleBinding, nil
	case Authentication:
		return authentication, nil
	case Certificate:
		return r.certificateScript(), nil
	case Flags:
		return r.formatFlags("--%s=%s\n"), nil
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

const clusterRoleBinding = `apiVersion: rbac.authorization.k8s.io/v1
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

// certificateScript returns a script that issues the serving certificate. It reuses an existing key,
// so that a renewal is a single rename, and a running API server never reads a key and a certificate that do not match.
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

// formatFlags applies format to the name and the value of each API server flag. It leaves out --service-account-issuer,
// because replacing that in one step would invalidate every pod's token. `irsad migrate` changes it safely.
func (r Recipe) formatFlags(format string) string {
	return fmt.Sprintf(format, "service-account-jwks-uri", r.issuer.JWKSURL()) +
		fmt.Sprintf(format, "authentication-config", r.file(authenticationFile)) +
		fmt.Sprintf(format, "tls-sni-cert-key", r.file(certificateFile)+","+r.file(keyFile)+":"+r.issuer.Hostname())
}

func (r Recipe) file(name string) string { return path.Join(r.dir, name) }

func (r Recipe) extraArgs() string {
	return "apiServer:\n  extraArgs:\n" + r.formatFlags("  - name: %s\n    value: %q\n")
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

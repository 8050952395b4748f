package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tests in this package run only command lines that make no network call. The others are tested in e2e.

// isolate hides the machine's credentials and settings from a test, and moves it into an empty folder.
func isolate(t *testing.T) {
	t.Helper()
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "IRSAD_") || strings.HasPrefix(name, "KUBE") {
			t.Setenv(name, "")
		}
	}
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("STATE_DIRECTORY", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", "absent")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", "absent")
	t.Setenv("KUBECONFIG", "absent")
}

// irsad runs a command line, which it splits at spaces. The extra arguments are passed as they are.
func irsad(t *testing.T, line string, extra ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut strings.Builder
	code = execute(t.Context(), append(strings.Fields(line), extra...), &out, &errOut)
	return out.String(), errOut.String(), code
}

// An example is a command line, with a text that its output must contain.
type example struct{ line, want string }

// checkRefused requires that each command line exits with 1, prints nothing to stdout, and gives the wanted reason on stderr.
func checkRefused(t *testing.T, examples []example) {
	t.Helper()
	for _, example := range examples {
		stdout, stderr, code := irsad(t, example.line)
		if code != 1 || stdout != "" || !strings.Contains(stderr, example.want) {
			t.Errorf("%s: want %q, got exit status %d\n%s%s", example.line, example.want, code, stdout, stderr)
		}
	}
}

func TestResultsGoToStdout(t *testing.T) {
	isolate(t)
	for _, example := range []example{
		{"keys generate --dir pki -o json", `"public_key_file": "pki/sa.pub"`},
		{"keys list --no-cluster --key pki/sa.key --key pki/sa.pub", "RS256  seen   -           -         -          pki/sa.key, pki/sa.pub"},
		{"render jwks --key pki/sa.key", `"alg": "RS256"`},
		{"render discovery --bucket b-1 --prefix p --region cn-north-1",
			`"jwks_uri": "https://b-1.s3.cn-north-1.amazonaws.com.cn/p/keys.json"`},
		{"render discovery --bucket a.b --issuer-url https://cdn.example.com --jwks-path /openid/v1/jwks",
			"https://cdn.example.com/openid/v1/jwks"},
		{"render discovery --issuer-url https://example.com:8443 --no-iam", "https://example.com:8443"},
		{"render trust-policy --bucket b-1 --region us-gov-west-1 --account-id 111122223333",
			"arn:aws-us-gov:iam::111122223333:oidc-provider/b-1.s3.us-gov-west-1.amazonaws.com"},
		{"render permissions --bucket b-1 --region eusc-de-east-1",
			"arn:aws-eusc:iam::*:oidc-provider/b-1.s3.eusc-de-east-1.amazonaws.eu"},
		{"render permissions --listen :443 --issuer-url https://example.com --state s3://b-1/p", "arn:aws:s3:::b-1/p/.irsad/ledger.json"},
		{"version -o json", `"go": "go1.`},
		{"completion bash", "__start_irsad"},
		{"render admission-policy --api-version v1 --token-audience a\"b", `{name: defaultAudience, expression: "\"a\\\"b\""}`},
		{"webhook --help", "--tls-cert FILE"},
		{"--help", "  render "},
		{"run --help", "--metrics-listen ADDRESS"},
	} {
		stdout, stderr, code := irsad(t, example.line)
		if code != 0 || stderr != "" || !strings.Contains(stdout, example.want) {
			t.Errorf("%s: want %q, got exit status %d\n%s%s", example.line, example.want, code, stdout, stderr)
		}
	}
	info, err := os.Stat(filepath.Join("pki", "sa.key"))
	if err != nil || info.Mode() != 0o600 {
		t.Errorf("the private key: %v, %v", info, err)
	}
}

func TestMistakesGoToStderr(t *testing.T) {
	isolate(t)
	if err := os.WriteFile("sa.pub", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const bucket = " --bucket b-1 --region eu-west-1"
	checkRefused(t, []example{
		{"apply", "no issuer is set"},
		{"apply --bucket b-1", "pass --region"},
		{"apply --bucket a.b --region eu-west-1", "--bucket: issuer URL"},
		{"apply" + bucket, "found no cluster"},
		{"apply --no-cluster" + bucket, "--key FILE"},
		{"apply --no-cluster --key sa.pub" + bucket, "key file sa.pub: is empty"},
		{"plan --no-cluster --key ." + bucket, "name the service-account key in it: sa.pub"},
		{"apply --jwks-path .irsad/ledger.json" + bucket, "must stay private"},
		{"apply --jwks-path *" + bucket, "--jwks-path: JWKS path"},
		{"apply --issuer-url https://example.com:8443", "--no-iam"},
		{"apply --no-cluster --issuer-ca sa.pub" + bucket, "--issuer-ca sa.pub: holds no PEM block"},
		{"render permissions --for admin" + bucket, "bootstrap daemon destroy"},
		{"render permissions --no-iam --issuer-url https://a.com", "needs no AWS permission"},
		{"keys generate", "sa.pub exists"},
		{"completion dash", `unknown command "dash"`},
		{"plan --bucket b-1 --region eu-west-1a", "such as eu-west-1"},
		{"render ignition" + bucket, "--binary-url must be"},
		{"render ignition --binary-url https://a/b --binary-sha256 abc" + bucket, "64 hex digits"},
		{"render cloud-init --key sa.pub" + bucket, "absolute path"},
		{"render cloud-init --take-over" + bucket, "at every boot"},
		{"render cloud-init --listen :443 --issuer-url https://a.com", "cannot serve"},
		{"apply --distro talos" + bucket, "must be one of [auto kubeadm"},
		{"run --port 8443" + bucket, "--port is for `irsad webhook` alone"},
		{"run --tls-cert a --tls-key b" + bucket, "add --listen"},
		{"webhook --in-cluster=false --tls-cert a --tls-key b", "--tls-cert a: no such file"},
		{"webhook", "found no cluster"},
		{"webhook --port :8443", "an address goes in --bind-address"},
		{"webhook --token-expiration 24h", "must be a number of seconds"},
		{"webhook --token-mount-path secrets", "must be an absolute path"},
		{"webhook --tls-min-version 1.0", "must be 1.2 or 1.3"},
		{"webhook --tls-cipher-suites TLS_RSA_WITH_RC4_128_SHA", "must list secure suites"},
		{"webhook --tls-host https://a", "with no scheme"},
		{"webhook --ca-lifetime 1s", "too short"},
		{"webhook --compose-role-arn", "needs --account-id"},
		{"webhook --watch-container-credentials-config f", "which only EKS has"},
		{"render admission-policy --api-version v2", "v1 or v1beta1"},
		{"render jkws", `unknown command "jkws"`},
		{"render", "needs a command"},
		{"aply", "apply"},
		{"plan extra", `unknown command "extra"`},
		{"plan --buckt b", "irsad plan --help"},
		{"version -o yaml", "text or json"},
	})
	if _, err := os.Stat("sa.key"); err == nil {
		t.Error("a refused `keys generate` left a private key behind")
	}
}

func TestDaemonPermissionsCannotOpenABucket(t *testing.T) {
	isolate(t)
	bootstrap, _, _ := irsad(t, "render permissions --for bootstrap --bucket b-1 --region eu-west-1")
	daemon, _, _ := irsad(t, "render permissions --for daemon --bucket b-1 --region eu-west-1")
	for _, action := range []string{"s3:CreateBucket", "s3:PutBucketPolicy", "s3:PutBucketPublicAccessBlock"} {
		if !strings.Contains(bootstrap, action) || strings.Contains(daemon, action) {
			t.Errorf("%s must be for bootstrap alone", action)
		}
	}
}

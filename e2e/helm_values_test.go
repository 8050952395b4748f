package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

var variableInManifest = regexp.MustCompile(`- name: (\w+)\n +value: "(.*)"`)

// throughTheChart returns the chart's manifests for a config file, with each variable written as NAME=VALUE.
func throughTheChart(t *testing.T, file string, flags ...string) string {
	t.Helper()
	s := offline(t, "--config", theLab.File("irsad.yaml", []byte(file)))
	values := s.irsad(append([]string{"render", "helm-values", "--image", "example.com:5000/irsad:1.2"}, flags...)...).succeeds()
	equal(t, "the notices", values.Stderr, "")
	rendered := lab.Run(theLab.ToolEnv(), "helm", "template", "irsad", chart, "--values", theLab.File("values.yaml", []byte(values.Stdout)))
	return variableInManifest.ReplaceAllString(outcome{rendered, t}.succeeds(`"example.com:5000/irsad:1.2"`).Stdout, "$1=$2")
}

func TestEachSettingReachesThePodsUnchanged(t *testing.T) {
	needs(t, "helm")
	for _, file := range []string{
		`bucket: b-1; prefix: prod; region: eu-west-1; account-id: "011122223333"; cluster-name: "no"; audience: a; jwks-path: a/jwks; ` +
			`api-server: https://10.0.0.1:6443; public-by: acl; allow-public-policy: true; encryption: bucket; thumbprint: none; ` +
			`account-role: arn:aws:iam::444455556666:role/a; external-id: id; configmap: a/b; key-retention: 90m; interval: 45s; ` +
			`log-level: debug; canary-role-arn: arn:aws:iam::111122223333:role/c; aws-default-region: us-east-2; token-expiration: 3600; ` +
			`token-mount-path: /aws; annotation-prefix: example.com; session-name-from-pod: true; watch-config-map: true; no-scan: true`,
		`bucket: b-1; region: eu-west-1; issuer-url: https://oidc.example.com; cloudfront: true; no-iam: true; no-configmap: true; ` +
			`no-canary: true; cloudfront-certificate: arn:aws:acm:us-east-1:111122223333:certificate/a`,
		`fleet: true; bucket: b-1; region: eu-west-1; namespace-selector: a=b; max-per-namespace: 3; provider-quota: 4; fleet-rate: 5; ` +
			`provider-namespace: capa; state: s3://b-2/p; issuer-url: https://oidc.example.com; cloudfront-id: E2QWRUHAPOMQZL`,
	} {
		manifests := throughTheChart(t, strings.ReplaceAll(file, "; ", "\n"))
		for setting := range strings.SplitSeq(file, "; ") {
			key, value, _ := strings.Cut(setting, ": ")
			variable := "IRSAD_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_")) + "=" + strings.Trim(value, `"`) + "\n"
			equal(t, "the manifests have "+variable, strings.Contains(manifests, variable), true)
		}
	}
}

func TestHelmValuesInstallOnlyWhatIsAskedFor(t *testing.T) {
	needs(t, "helm")
	const file = "bucket: b-1\nregion: eu-west-1\ns3-endpoint: https://s3.example.com\nkubeconfig: /home/me/config"
	const issuer, webhook = "IRSAD_BUCKET=b-1", "kind: MutatingWebhookConfiguration"
	onlyIssuer := throughTheChart(t, file, "--no-webhook", "--irsad-role", apiRole)
	contains(t, onlyIssuer, issuer, "AWS_ROLE_ARN="+apiRole, `"--s3-endpoint=https://s3.example.com"`)
	equal(t, "the issuer alone has a webhook", strings.Contains(onlyIssuer, webhook), false)
	onlyWebhook := throughTheChart(t, file, "--no-issuer")
	contains(t, onlyWebhook, webhook, "IRSAD_AWS_DEFAULT_REGION=eu-west-1")
	equal(t, "the webhook alone has an issuer", strings.Contains(onlyWebhook, issuer), false)
}

func TestHelmValuesLoseNoSettingInSilence(t *testing.T) {
	needs(t)
	s := offline(t, "render", "helm-values")
	const bucket, served = "--bucket b-1 --region eu-west-1 ", "--issuer-url https://example.com --listen :443 "
	s.irsad(strings.Fields(bucket + "--key sa.pub --metrics-listen :1")...).succeeds("left out: key, metrics-listen")
	s.irsad(strings.Fields(served+"--acme")...).succeeds("mode: serve", "acme:\n    enabled: true", "neither from this machine")
	s.irsad(strings.Fields(bucket+"--issuer-ca "+theLab.CA.File)...).succeeds("issuerCA: |", "BEGIN CERTIFICATE")
	for flags, says := range map[string]string{
		"":                                                "no issuer is set",
		bucket + "--state dir":                            "--state dir",
		bucket + "--state secret://a/b":                   "no right to the Secret",
		served + "--state secret://a/b":                   "no right to the Secret",
		bucket + "--irsad-role irsad":                     "must be a role's ARN",
		bucket + "--image irsad":                          "with its tag",
		bucket + "--no-issuer --no-webhook":               "nothing to install",
		served + "--tls-cert a --tls-key b":               "serve.tlsSecret",
		"--issuer-url https://example.com --web-root www": "--no-issuer",
	} {
		equal(t, "the output with "+flags, s.irsad(strings.Fields(flags)...).fails(says).Stdout, "")
	}
}

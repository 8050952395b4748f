package main

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	awsConfig = "render aws-config --region eu-west-1"
	withRole  = awsConfig + " --role-arn arn:aws:iam::111122223333:role/ack"
)

func credentialsRequest(name, provider, more string) string {
	return "apiVersion: cloudcredential.openshift.io/v1\nkind: CredentialsRequest\n" +
		"spec:\n  secretRef: {namespace: ops, name: " + name + "}\n  providerSpec: {" + provider + "}\n" + more
}

func writeRequests(t *testing.T) {
	t.Helper()
	const (
		aws   = "kind: AWSProviderSpec"
		named = aws + ", stsIAMRoleARN: 'arn:aws:iam::111122223333:role/named'"
	)
	if err := os.Mkdir("release", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"release/a.yaml": "\ufeff# saved on Windows\r\n---\r\n" +
			strings.ReplaceAll(credentialsRequest("a", named, "  cloudTokenPath: /var/run/secrets/own/jwt\n"), "\n", "\r\n") +
			"---\nkind: Namespace\n---\n" + credentialsRequest("gcp", "kind: GCPProviderSpec", "---\n") +
			credentialsRequest("gone", aws, "metadata: {annotations: {release.openshift.io/delete: 'true'}}"),
		"typo.yaml":      credentialsRequest("a", "kind: AwsProviderSpec", ""),
		"misplaced.yaml": credentialsRequest("a", aws, "  stsIAMRoleARN: x"),
		"release/b.json": `{"kind":"List","items":[{"kind":"CredentialsRequest","spec":{"secretRef":{"namespace":"ops","name":"` +
			strings.Repeat("b", 70) + `"},"providerSpec":{"kind":"AWSProviderSpec"}}}]}`,
		"release/README": "not YAML: [",
		"gcp.yaml":       credentialsRequest("gcp", "kind: GCPProviderSpec", ""),
		"no-secret.yaml": credentialsRequest("''", aws, ""),
		"bad-role.yaml":  credentialsRequest("a", aws+`, stsIAMRoleARN: "arn:aws:iam::111122223333:role/a\ncredential_process = sh"`, ""),
		"bad-path.yaml":  credentialsRequest("a", named, `  cloudTokenPath: "/t\naws_access_key_id = a"`),
		"tabs.yaml":      "spec:\n\tkind: x",
		"twice.yaml":     credentialsRequest("a", named, ""),
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAWSConfigInEachForm(t *testing.T) {
	isolate(t)
	writeRequests(t)
	for line, want := range map[string]string{
		withRole + " --secret-key config --audience openshift" +
			" --chain-role-arn arn:aws:iam::444455556666:role/far --external-id id-1": `[default]
role_arn = arn:aws:iam::444455556666:role/far
source_profile = web-identity
external_id = id-1
region = eu-west-1
sts_regional_endpoints = regional

[profile web-identity]
role_arn = arn:aws:iam::111122223333:role/ack
web_identity_token_file = /var/run/secrets/openshift/serviceaccount/token
region = eu-west-1
sts_regional_endpoints = regional
`,
		withRole + " --secret ack/no --secret-key config --as subscription": `spec:
  config:
    env:
    - name: AWS_CONFIG_FILE
      value: /var/run/secrets/aws-config/config
    - name: AWS_SDK_LOAD_CONFIG
      value: "1"
    volumeMounts:
    - mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount
      name: aws-iam-token
      readOnly: true
    - mountPath: /var/run/secrets/aws-config
      name: aws-config
      readOnly: true
    volumes:
    - name: aws-iam-token
      projected:
        sources:
        - serviceAccountToken:
            audience: sts.amazonaws.com
            expirationSeconds: 86400
            path: token
    - name: aws-config
      secret:
        secretName: "no"
`,
	} {
		got, stderr, _ := irsad(t, line)
		if got != want || stderr != "" {
			t.Errorf("%s: %s%s", line, stderr, cmp.Diff(want, got))
		}
	}

	const subscription = awsConfig + " --credentials-request twice.yaml --as subscription"
	for line, want := range map[string]string{
		subscription + " --audience sts.amazonaws.com --audience openshift -o json": `"audience":"openshift"`,
		subscription + " --audience sts.amazonaws.com":                              "audience: sts.amazonaws.com",

		"render admission-policy -o json": `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"admissionregistration`,
	} {
		got, stderr, _ := irsad(t, line)
		if !strings.Contains(got, want) {
			t.Errorf("%s: want %s, got %s%s", line, want, got, stderr)
		}
	}

	secrets, stderr, _ := irsad(t, "render aws-config --credentials-request release --role-prefix prod --account-id 111122223333")
	for _, want := range []string{
		"role/named\n", "= /var/run/secrets/own/jwt\n", "\n---\n", ":role/prod-ops-" + strings.Repeat("b", 55) + "\n",
		"openshift/serviceaccount/token\n", "  credentials: |",
	} {
		if !strings.Contains(secrets, want) || strings.Count(secrets, "kind: Secret") != 2 || !strings.Contains(stderr, "pass --region") {
			t.Errorf("want %q in:\n%s%s", want, secrets, stderr)
		}
	}
}

func TestAWSConfigRefusals(t *testing.T) {
	isolate(t)
	writeRequests(t)
	const request = awsConfig + " --credentials-request "
	checkRefused(t, []example{
		{awsConfig, "--role-arn"},
		{awsConfig + " --role-arn ack", "must be a role's ARN"},
		{withRole + " --as secret", "--secret NAMESPACE/NAME"},
		{withRole + " --as patch --secret a/b", "--container NAME"},
		{withRole + " --as helm", "file, secret, patch or subscription"},
		{withRole + " --secret-key ../x", "credentials or config"},
		{withRole + " --external-id id", "--chain-role-arn"},
		{withRole + " --mount-path /var/run/secrets", "one would hide the other"},
		{withRole + " --mount-path /run/secrets/eks.amazonaws.com/", "one would hide the other"},
		{withRole + " --mount-path /var/run/secrets/eks.amazonaws.com/serviceaccount/aws", "one would hide the other"},
		{withRole + " --mount-path /var/run/secrets/kubernetes.io", "token for the API server"},
		{withRole + " --token-path /token", "choose another with --token-path"},
		{withRole + " --region cn-north-1", "is in aws-cn"},
		{withRole + " --chain-role-arn arn:aws-cn:iam::444455556666:role/b", "another partition"},
		{withRole + " -o json", "--as secret"},
		{request + "typo.yaml", `unknown kind "AwsProviderSpec"`},
		{request + "misplaced.yaml", "move it into"},
		{withRole + " --token-path /var/run/secrets/kubernetes.io/serviceaccount/token", "token for the API server"},
		{withRole + " --credentials-request release", "one role to 2 programs"},
		{request + "release", "b.json, line 1 has no stsIAMRoleARN"},
		{request + "release --role-prefix p --account-id 111122223333 --as subscription", "give one at a time"},
		{request + "gcp.yaml", "has no CredentialsRequest"},
		{request + "absent.yaml", "check the path"},
		{request + "no-secret.yaml", "no-secret.yaml: line 1: spec.secretRef"},
		{request + "bad-role.yaml", "stsIAMRoleARN"},
		{request + "bad-path.yaml", "cloudTokenPath"},
		{request + "tabs.yaml", "tabs.yaml: line 2"},
		{request + "twice.yaml --credentials-request release/a.yaml", "with different content"},
	})
}

package policy

import (
	"strings"
	"testing"
)

const exampleProvider = "arn:aws:iam::111122223333:oidc-provider/oidc.example.com/c1"

func TestClusterAPITrustIsExact(t *testing.T) {
	const want = `{
  "Version": "2012-10-17",
  "Statement": [
    {
      "Principal": {
        "Federated": [
          "` + exampleProvider + `"
        ]
      },
      "Effect": "Allow",
      "Action": [
        "sts:AssumeRoleWithWebIdentity"
      ],
      "Condition": {
        "ForAnyValue:StringLike": {
          "oidc.example.com/c1:sub": [
            "system:serviceaccount:${SERVICE_ACCOUNT_NAMESPACE}:${SERVICE_ACCOUNT_NAME}"
          ]
        }
      }
    }
  ]
}`
	if got := string(ClusterAPITrust(exampleProvider)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestStrictTrustChoosesItsOperator(t *testing.T) {
	const aud = `"Condition":{"StringEquals":{"oidc.example.com/c1:aud":["a","\"b"]`
	for subject, want := range map[Subject]string{
		{"shop", "api"}:   aud + `,"oidc.example.com/c1:sub":["system:serviceaccount:shop:api"]}}`,
		{"shop", "api-*"}: aud + `},"StringLike":{"oidc.example.com/c1:sub":["system:serviceaccount:shop:api-*"]}}`,
	} {
		document := string(StrictTrust(exampleProvider, subject, []string{"a", `"b`}))
		if got := strings.Join(strings.Fields(document), ""); !strings.Contains(got, want) {
			t.Errorf("%v: got %s", subject, got)
		}
	}
}

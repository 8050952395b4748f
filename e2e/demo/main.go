// Command demo narrates the whole chain in the lab: from a cluster's signing key, through a role and the webhook,
// to the stock AWS CLI reading an object with a ServiceAccount's token.
package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/e2e/lab"
)

const (
	bucket    = "demo-oidc"
	issuerURL = "https://" + bucket + ".s3." + lab.Region + ".amazonaws.com"
	settings  = " --bucket " + bucket + " --region " + lab.Region
)

func main() {
	if missing := lab.Missing("etcd", "kube-apiserver", "kubectl", "moto_server", "minio", "aws", "curl"); len(missing) > 0 {
		log.Fatalf("the demo needs these programs on PATH: %s", strings.Join(missing, ", "))
	}
	l := lab.New()
	defer l.Close()

	say("Starting the lab on loopback: etcd, kube-apiserver, and moto under AWS's host names. Nothing here reaches AWS.")
	account := l.NewAccount()
	cluster := l.NewCluster(l.NewRSAKey(), issuerURL, lab.DefaultIssuer)
	irsad := l.BuildIrsad()
	t := terminal{dir: l.Dir(), path: filepath.Dir(irsad) + string(os.PathListSeparator) + os.Getenv("PATH")}
	say("S3's certificate comes from the lab's CA here, which IRSAD_ISSUER_CA names. On AWS it is publicly trusted.")
	admin := append(account.Env(), "KUBECONFIG="+cluster.Kubeconfig, "IRSAD_ISSUER_CA="+l.CA.File)

	publish(t, admin)
	makeRole(t, admin)
	account.Settle() // At AWS, a new role works after some seconds.
	startWebhook(l, cluster, irsad)
	showPod(t, admin)
	exchange(t, account)
	readObject(t, account, l)
}

func publish(t terminal, env []string) {
	say("What would irsad do?")
	t.run(env, "irsad plan"+settings)
	say("Do it.")
	t.run(env, "irsad apply"+settings)
	say("Anyone can now read the cluster's public key, as STS will. A second plan finds nothing to do.")
	t.run(env, "curl -sS "+issuerURL+"/keys.json | grep -e kid -e alg")
	t.run(env, "irsad plan --detailed-exitcode"+settings)
}

func makeRole(t terminal, env []string) {
	say("Give the ServiceAccount shop/api a role, and get tokens for it and for another.")
	t.run(env, "kubectl create namespace shop && kubectl -n shop create serviceaccount other")
	t.run(env, "irsad role create --service-account shop/api"+settings)
	t.run(env, `for name in api other; do kubectl -n shop create token $name --audience sts.amazonaws.com > $name.token; done`)
}

// startWebhook does what the chart would, but in a process on loopback, as the lab runs no pods.
func startWebhook(l *lab.Lab, cluster *lab.Cluster, irsad string) {
	say("Starting the webhook, and registering it with the API server. In a real cluster, the chart does that.")
	address := lab.FreeAddress()
	host, port, _ := strings.Cut(address, ":")
	certificate, key := l.CA.IssueFiles(host)
	webhook := l.Start(l.Env(), irsad, "webhook", "--kubeconfig", cluster.Kubeconfig, "--aws-default-region", lab.Region,
		"--bind-address", host, "--port", port, "--metrics-port", "0", "--tls-cert", certificate, "--tls-key", key)
	caBundle, err := os.ReadFile(l.CA.File)
	check(err)
	cluster.MustCall(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", fmt.Sprintf(`{
		"metadata": {"name": "irsad"},
		"webhooks": [{"name": "pods.irsad.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None",
			"rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
			"clientConfig": {"url": "https://%s/mutate", "caBundle": %q}}]}`, address, base64.StdEncoding.EncodeToString(caBundle)))
	const pod = `{"metadata": {"name": "a"}, "spec": {"serviceAccountName": "api", "containers": [{"name": "a", "image": "a"}]}}`
	check(webhook.Await("it gives pods their role", func() bool {
		return strings.Contains(cluster.Call(http.MethodPost, "/api/v1/namespaces/shop/pods?dryRun=All", pod).Body, "AWS_ROLE_ARN")
	}))
}

func showPod(t terminal, env []string) {
	say("A new pod of shop/api gets the role's variables and a token. The lab has no kubelet, so the pod does not start.")
	t.run(env, `kubectl -n shop run api --image example.com/api --overrides '{"spec": {"serviceAccountName": "api"}}'
kubectl -n shop describe pod api | grep -e AWS_ -e 'from aws-iam-token'`)
}

func exchange(t terminal, account *lab.Account) {
	assume := "aws sts assume-role-with-web-identity --role-arn arn:aws:iam::" + account.ID + ":role/shop.api --role-session-name demo \\\n" +
		"  --query AssumedRoleUser.Arn --output text --web-identity-token "
	say("The strict STS stand-in checks provider, audience, signature and trust policy. It accepts shop/api, and refuses shop/other.")
	t.run(account.AnonymousEnv(), assume+"file://api.token")
	t.run(account.AnonymousEnv(), "! "+assume+"file://other.token")
}

func readObject(t terminal, account *lab.Account, l *lab.Lab) {
	say("MinIO is a verifier that we did not write. It trusts the same issuer, and holds a private object.")
	minio := account.NewMinIO(issuerURL, l.CA.File)
	_, err := minio.S3.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: new("orders")})
	if err == nil {
		_, err = minio.S3.PutObject(context.Background(), &s3.PutObjectInput{
			Bucket: new("orders"), Key: new("hello.txt"), Body: strings.NewReader("Read with credentials exchanged for a cluster token.\n"),
		})
	}
	check(err)
	t.run(account.AnonymousEnv(), "! aws --endpoint-url "+minio.URL+" --no-sign-request s3 cp s3://orders/hello.txt -")

	say("With the two variables that a pod gets, and no access key, the stock AWS CLI reads it.")
	t.run(account.AnonymousEnv(),
		fmt.Sprintf("export AWS_ROLE_ARN=%s AWS_WEB_IDENTITY_TOKEN_FILE=api.token\nAWS_ENDPOINT_URL=%s aws s3 cp s3://orders/hello.txt -",
			minio.RoleARN, minio.URL))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func say(text string) { fmt.Printf("\n# %s\n", text) }

// A terminal shows each command, and then what it printed.
type terminal struct {
	dir, path string
}

func (t terminal) run(env []string, script string) {
	fmt.Printf("\n$ %s\n", strings.ReplaceAll(script, "\n", "\n  "))
	result := lab.Run(append(env, "PATH="+t.path), "bash", "-e", "-o", "pipefail", "-c", "cd \"$0\"; exec 2>&1\n"+script, t.dir)
	fmt.Print(strings.TrimLeft(result.Stdout, "\n"))
	if result.Code != 0 {
		panic(fmt.Sprintf("that command ended with exit status %d", result.Code))
	}
}

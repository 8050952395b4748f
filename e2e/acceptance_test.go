package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/irsad/irsad/e2e/lab"
)

// TestTokenIsAccepted is the main job, with each way of hosting and each type of key once. A long test has the other two pairs.
func TestTokenIsAccepted(t *testing.T) {
	t.Parallel()
	t.Run("from S3 with RSA", func(t *testing.T) { checkMainJobFromS3(t, theLab.NewRSAKey()) })
	t.Run("served with EC", func(t *testing.T) { checkMainJobServed(t, theLab.NewECKey()) })
}

func checkMainJobFromS3(t *testing.T, key *lab.SigningKey) {
	t.Helper()
	s := newScenario(t, lab.Programs...).inBucket().underPrefix("clusters/prod").with("--issuer-ca", theLab.CA.File)
	cluster, apiProxy := s.ownCluster(key)
	s.irsad("plan", "--detailed-exitcode").exits(2, "AWS caller:  arn:aws:sts::"+s.ID, "Cluster:     lab at "+apiProxy.URL, "7 to create")
	s.wroteNothing()

	s.irsad("apply").succeeds("Done: 7 changes made", "irsad role create").neverSays("Warning")
	s.checkWholeSetup(cluster, apiProxy, theLab.CA.File)
}

func checkMainJobServed(t *testing.T, key *lab.SigningKey) {
	t.Helper()
	s := newScenario(t, lab.Programs...)
	stateDir := s.serving(true)
	cluster, apiProxy := s.ownCluster(key)
	s.startDaemon().awaitUpToDate()
	s.checkWholeSetup(cluster, apiProxy, s.trustCAIn(stateDir))
}

// ownCluster starts an API server for this test alone, which signs as the scenario's issuer.
func (s *scenario) ownCluster(key *lab.SigningKey) (*lab.Cluster, *lab.APIProxy) {
	cluster := theLab.NewCluster(key, s.issuer, lab.DefaultIssuer)
	s.Cleanup(cluster.Kill)
	apiProxy := cluster.NewProxy()
	s.env = append(s.env, "KUBECONFIG="+apiProxy.Kubeconfig)
	return cluster, apiProxy
}

// checkWholeSetup checks the keys, the provider, that a second apply changes nothing, and which tokens STS accepts.
func (s *scenario) checkWholeSetup(cluster *lab.Cluster, apiProxy *lab.APIProxy, caFile string) {
	listed := decode[jwks](s.T, cluster.MustCall(http.MethodGet, "/openid/v1/jwks", ""))
	equal(s.T, "published keys against the API server's", decode[jwks](s.T, lab.Get(s.Web, s.issuer+"/keys.json").Body), listed)
	thumbprint := s.thumbprintByOpenSSL()
	registered := s.provider()
	equal(s.T, "client IDs", registered.ClientIDs, []string{"sts.amazonaws.com"})
	equal(s.T, "thumbprints", registered.Thumbprints, []string{thumbprint})
	contains(s.T, strings.Join(registered.Tags, " "), "irsad.dev/issuer-url="+s.issuer, "irsad.dev/managed=created")
	status := s.status()
	equal(s.T, "status", []string{status.IssuerURL, status.ProviderARN, status.Thumbprint},
		[]string{s.issuer, s.ProviderARN(s.issuer), thumbprint})

	equal(s.T, "writes to the cluster by the first pass", apiProxy.Writes.Swap(0), 1)
	s.TakeCalls()
	s.irsad("apply").succeeds("no changes made")
	s.irsad("plan", "--detailed-exitcode").succeeds("No changes.")
	s.irsad("status").succeeds("Ready.")
	s.wroteNothing()
	equal(s.T, "writes to the cluster by a second apply", apiProxy.Writes.Load(), 0)

	s.checkTokens(cluster, caFile)
}

func (s *scenario) shell(script string) string {
	s.Helper()
	defer s.Settle()
	return strings.TrimSpace(outcome{lab.Run(s.env, "bash", "-e", "-o", "pipefail", "-c", "cd\n"+script), s.T}.succeeds().Stdout)
}

func (s *scenario) thumbprintByOpenSSL() string {
	host := strings.Split(s.issuer, "/")[2]
	sent := s.shell(fmt.Sprintf(
		`openssl s_client -proxy "${HTTPS_PROXY#http://}" -connect %s:443 -servername %[1]s -showcerts </dev/null`, host))
	last := theLab.File("last.crt", []byte(sent[strings.LastIndex(sent, "-----BEGIN CERTIFICATE"):]))
	_, fingerprint, _ := strings.Cut(s.shell("openssl x509 -noout -fingerprint -sha1 -in "+last), "=")
	return strings.ToLower(strings.ReplaceAll(fingerprint, ":", ""))
}

func (s *scenario) roleFromConfigMap(name, key string) string {
	return s.shell(fmt.Sprintf(`export SERVICE_ACCOUNT_NAMESPACE=default SERVICE_ACCOUNT_NAME=api
kubectl get configmap boilerplate-oidc-trust-policy -o jsonpath='{.data.%s\.json}' | envsubst > trust.json
aws iam create-role --role-name %s --assume-role-policy-document file://trust.json --query Role.Arn --output text`, key, name))
}

var timeClaim = regexp.MustCompile(`"(exp|iat|nbf)":\d+`)

func (s *scenario) checkTokens(cluster *lab.Cluster, caFile string) {
	roles := []string{s.roleFromConfigMap("plain", "trust-policy"), s.roleFromConfigMap("strict", "trust-policy-strict")}
	minio := s.NewMinIO(s.issuer, caFile)
	s.Cleanup(minio.Kill)

	cluster.CreateServiceAccount("default", "api")
	cluster.CreateServiceAccount("default", "other")
	token := func(name, audience string) string { return cluster.Token("default", name, audience) }
	good := token("api", "sts.amazonaws.com")
	expired := timeClaim.ReplaceAllString(lab.Claims(good), fmt.Sprintf(`"$1":%d`, time.Now().Add(-time.Hour).Unix()))

	for _, c := range []struct {
		name, token string
		// refusal is part of the stand-in's error, or "" if the stand-in accepts the token.
		refusal      string
		minioAccepts bool
	}{
		{"the ServiceAccount's token", good, "", true},
		{"the same claims, signed by the test with the cluster's key", cluster.Key.Sign(lab.Claims(good)), "", true},
		{"another ServiceAccount, which MinIO has no policy to tell", token("other", "sts.amazonaws.com"), "AccessDenied", true},
		{"a wrong audience", token("api", "vault"), "Incorrect token audience", false},
		{"another cluster's key", theLab.NewECKey().Sign(lab.Claims(good)), "Couldn't retrieve verification key", false},
		{"an expired token", cluster.Key.Sign(expired), "ExpiredTokenException", false},
	} {
		for _, role := range roles {
			if err := s.exchange(s.STS, role, c.token); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				s.Errorf("%s, for %s: want the refusal %q, got %v", c.name, role, c.refusal, err)
			}
		}
		if err := s.exchange(minio.STS, minio.RoleARN, c.token); (err == nil) != c.minioAccepts || err != nil && errorCode(err) == "" {
			s.Errorf("%s, at MinIO: want acceptance %t, got %v", c.name, c.minioAccepts, err)
		}
	}
}

// exchange calls AssumeRoleWithWebIdentity.
func (s *scenario) exchange(client *sts.Client, role, token string) error {
	out, err := client.AssumeRoleWithWebIdentity(s.Context(), &sts.AssumeRoleWithWebIdentityInput{
		RoleArn: &role, RoleSessionName: new("test"), WebIdentityToken: &token,
	})
	if err == nil && *out.Credentials.AccessKeyId == "" {
		s.Error("the exchange gave no credentials")
	}
	return err
}

// TestStandInChecksTheHosting shows that the stand-in's acceptance rests on what irsad set up.
func TestStandInChecksTheHosting(t *testing.T) {
	s := newScenario(t, "moto_server", "aws")
	s.serving(true)
	key := s.withKey()
	trust := s.irsad("render", "trust-policy", "--service-account", "shop/*").succeeds().Stdout
	role := s.shell("aws iam create-role --role-name r --query Role.Arn --output text --assume-role-policy-document file://" +
		theLab.File("trust.json", []byte(trust)))
	token := key.Sign(fmt.Sprintf(`{"iss":%q,"sub":"system:serviceaccount:shop:api","aud":["sts.amazonaws.com"],"iat":%d,"exp":%d}`,
		s.issuer, time.Now().Unix(), time.Now().Add(time.Hour).Unix()))
	refusal := func() string { return fmt.Sprint(s.exchange(s.STS, role, token)) }

	contains(t, refusal(), "No OpenIDConnect provider found")

	ca := theLab.NewCA("Company CA")
	certFile, keyFile := ca.IssueFiles("oidc.example.com")
	s.with("--tls-cert", certFile, "--tls-key", keyFile, "--issuer-ca", ca.File)
	wrong := s.startDaemon("--thumbprint", strings.Repeat("0", 40)).awaitUpToDate().awaitLog("--thumbprint lacks")
	contains(t, refusal(), "doesn't match configured thumbprint")
	wrong.Stop()
	contains(t, refusal(), "Couldn't retrieve verification key")

	s.startDaemon().awaitUpToDate()
	equal(t, "refusal", refusal(), "<nil>")
}

func TestDemo(t *testing.T) {
	needs(t, lab.Programs...)
	env := append(os.Environ(), lab.BinaryEnv+"="+binary)
	result := outcome{lab.Run(env, "go", "run", "./demo"), t}.
		succeeds("AWS_WEB_IDENTITY_TOKEN_FILE:", "assumed-role/shop.api/demo", "AccessDenied")
	if !strings.HasSuffix(result.Stdout, "\nRead with credentials exchanged for a cluster token.\n") {
		t.Errorf("the demo does not end with the object: %s", result.Result)
	}
}

package lab

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	standin "github.com/irsad/irsad/e2e/sts"
)

// Region is that of the lab's clients.
const Region = "eu-west-1"

// Children sign with the first key, and the test's own clients with the second,
// which is neither recorded nor restricted.
const (
	UserKey   = "LABUSERACCESSKEY"
	adminKey  = "LABADMINACCESSKEY"
	SecretKey = "lab-secret-key"
)

func (l *Lab) startMoto() string {
	address := FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	l.Start(l.Env(), "moto_server", "-H", host, "-p", port).awaitOK(Direct, "http://"+address+"/moto-api/data.json")
	return address
}

// An Account is one test's own AWS account in moto, and its own internet.
type Account struct {
	internet
	ID  string
	S3  *s3.Client
	IAM *iam.Client
	STS *sts.Client
	// CloudFront leads to a stand-in, which also serves.
	CloudFront *cloudfront.Client
	// Web fetches anonymously, and trusts the lab's public CA.
	Web *http.Client

	// BlocksPublicPolicy and RestrictsPublicBuckets are the account's own Block Public Access.
	BlocksPublicPolicy, RestrictsPublicBuckets atomic.Bool
	// Skew makes every object that much older, however new, as a time.Duration.
	Skew atomic.Int64
	// IgnoresConditions makes S3 one of the stores that drop If-Match and If-None-Match.
	IgnoresConditions atomic.Bool
	STSCache          atomic.Pointer[standin.Cache]
	STSWaivesClaims   atomic.Bool
	// Saboteur sees all but the test's own signed calls.
	Saboteur atomic.Pointer[Saboteur]

	lab        *Lab
	clock      clock
	cloudFront cloudFront
	// siblings maps an ID to its *Account.
	siblings  sync.Map
	mu        sync.Mutex
	calls     []Call
	policy    string
	intercept func(Call, http.ResponseWriter, *http.Request) bool
}

var accounts atomic.Int64

// NewAccount returns an empty one.
func (l *Lab) NewAccount() *Account {
	a := &Account{ID: fmt.Sprint(111122223332 + accounts.Add(1)), lab: l}
	l.moto()
	a.awsAddress = l.serve(&tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return new(l.CA.Issue(hello.ServerName)), nil
	}}, http.HandlerFunc(a.front))
	a.proxyURL = "http://" + l.Serve(nil, http.HandlerFunc(a.tunnel))
	a.Web = a.WebTrusting(l.CA.Pool())

	config := aws.Config{
		Region: Region, HTTPClient: a.Web, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(adminKey, SecretKey, ""),
	}
	a.S3, a.IAM, a.STS = s3.NewFromConfig(config), iam.NewFromConfig(config), sts.NewFromConfig(config)
	a.CloudFront = cloudfront.NewFromConfig(config)
	return a
}

// WebTrusting is Web with other roots.
func (a *Account) WebTrusting(roots *x509.CertPool) *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{DialContext: a.dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

// AnonymousEnv is that of a child that reaches this account's internet.
func (a *Account) AnonymousEnv() []string {
	return append(a.lab.Env(), "HTTPS_PROXY="+a.proxyURL, "HTTP_PROXY="+a.proxyURL, "NO_PROXY=127.0.0.1", "AWS_REGION="+Region, "AWS_DEFAULT_REGION="+Region)
}

// CredentialsFile returns one for children, as `aws configure export-credentials` spells it.
func CredentialsFile(secret string) []byte {
	return []byte("[default]\nAWS_ACCESS_KEY_ID=" + UserKey + "\nAWS_SECRET_ACCESS_KEY=" + secret + "\nAWS_SESSION_TOKEN=" + secret + "\n")
}

// Env adds credentials to AnonymousEnv.
func (a *Account) Env() []string {
	return append(a.AnonymousEnv(), "AWS_ACCESS_KEY_ID="+UserKey, "AWS_SECRET_ACCESS_KEY="+SecretKey)
}

// Restrict gives children an identity policy. With "", they may do anything.
func (a *Account) Restrict(policy string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.policy = policy
}

// Intercept shows children's calls to a function first, which reports whether it answered.
func (a *Account) Intercept(answer func(Call, http.ResponseWriter, *http.Request) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = answer
}

// Calls returns the signed calls that children have made since the last time it was asked.
func (a *Account) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	calls := a.calls
	a.calls = nil
	return calls
}

// Writes is Calls without the reads.
func (a *Account) Writes() []Call { return slices.DeleteFunc(a.Calls(), Call.IsRead) }

// OutsideProxy returns a second way to this account, from which host is reachable.
func (a *Account) OutsideProxy(host, address string) string {
	outside := &internet{awsAddress: a.awsAddress}
	outside.Route(host, address)
	return "http://" + a.lab.Serve(nil, http.HandlerFunc(outside.tunnel))
}

// Package session makes irsad's AWS SDK clients. They share one set of credentials, stay in the caller's account,
// and return errors that say what to fix and are marked for package plan.
//
// Start with [New]. [Session.Assume] and [Session.WithRoleChain] reach other accounts.
package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
)

const attemptTimeout = 10 * time.Second

// ErrOtherAccount means that the credentials are not those of the named account.
var ErrOtherAccount = errors.New("the credentials are another account's")

// Options choose the credentials and the region. Empty fields are left to the SDK's default chain.
type Options struct {
	Profile, Region string
	// AccountID, if set, is the only account that the session may act in.
	AccountID string
	// S3Endpoint, if set, is the URL of an S3-compatible store.
	S3Endpoint     string
	S3VirtualHosts bool
}

// A Session makes AWS clients. It is safe for concurrent use.
type Session struct {
	config  aws.Config
	options Options
	region  string
	// parent is the session from which this one's credentials come, or nil.
	parent *Session
	// credentialsErr, if set, is why the session has no credentials. See WithError.
	credentialsErr error

	s3         lazyClient[s3.Client]
	iam        lazyClient[iam.Client]
	cloudFront lazyClient[cloudfront.Client]

	credentials atomic.Pointer[aws.CredentialsProvider]
	// refused is whether AWS has turned the credentials down since they were loaded.
	refused atomic.Bool

	// mu guards the fields below.
	mu     sync.Mutex
	caller *Caller
	// filesDigest is the digest of AWS's config files at the time when the credentials were loaded.
	filesDigest [sha256.Size]byte
}

// A Caller is the IAM principal that the credentials belong to.
type Caller struct {
	ARN string
	Account
}

// New reads the SDK's settings. It makes no call to AWS.
func New(ctx context.Context, options Options) (*Session, error) {
	if err := refusePipes(); err != nil {
		return nil, fmt.Errorf("AWS settings: %w", err)
	}
	s := &Session{options: options, filesDigest: sharedFilesDigest()}
	loaded, err := loadConfig(ctx, options.Profile, options.Region)
	s.region = loaded.Region
	if err == nil && s.region == "" {
		// IAM is global, but the SDK needs some region's STS to get credentials from a role.
		loaded, err = loadConfig(ctx, options.Profile, "us-east-1")
	}
	if err != nil {
		return nil, fmt.Errorf("AWS settings: %w; check --aws-profile, the AWS_* variables and ~/.aws/config", err)
	}
	s.credentials.Store(&loaded.Credentials)
	s.config = loaded
	s.config.HTTPClient = plainBodies{boundedResponses{loaded.HTTPClient}}
	s.config.Credentials = aws.CredentialsProviderFunc(s.retrieveCredentials)
	s.config.APIOptions = append(s.config.APIOptions, s.explainErrors)
	return s, nil
}

func loadConfig(ctx context.Context, profile, region string) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(profile),
		config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(attemptTimeout)),
		config.WithRetryer(newRetryer),
		config.WithLogger(logging.Nop{}),
	)
}

// newRetryer turns off the SDK's retry quota, which one failing member of a fleet would use up for all.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxBackoff = 2 * time.Second
		o.RateLimiter = ratelimit.None
	})
}

// Region returns the region that the user set, in any way, or "".
func (s *Session) Region() string { return s.region }

// Caller returns the owner of the credentials. It asks STS once, and remembers the answer until the credentials are reloaded.
func (s *Session) Caller(ctx context.Context) (Caller, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.caller != nil {
		return *s.caller, nil
	}
	if s.credentialsErr != nil {
		return Caller{}, s.credentialsErr
	}

	out, err := sts.NewFromConfig(s.config).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return Caller{}, fmt.Errorf("ask AWS who the caller is: %w", err)
	}
	parsed, err := arn.Parse(aws.ToString(out.Arn))
	if err != nil {
		return Caller{}, fmt.Errorf("STS gave the caller as %q: %w", aws.ToString(out.Arn), err)
	}
	account := Account{Partition: parsed.Partition, ID: cmp.Or(aws.ToString(out.Account), parsed.AccountID)}
	caller := Caller{ARN: parsed.String(), Account: account}
	if s.options.AccountID != "" && s.options.AccountID != caller.ID {
		return Caller{}, fmt.Errorf("%w: --account-id is %s, but they are those of %s; choose others with --aws-profile",
			ErrOtherAccount, s.options.AccountID, caller.ARN)
	}
	s.caller = &caller
	return caller, nil
}

// Account returns the account in Options.AccountID without a call, or else asks STS for the caller's account.
func (s *Session) Account(ctx context.Context) (Account, error) {
	if s.options.AccountID != "" {
		return Account{Partition: Partition(s.region), ID: s.options.AccountID}, nil
	}
	caller, err := s.Caller(ctx)
	return caller.Account, err
}

// A lazyClient is an SDK client that is made once, when it is first needed.
type lazyClient[Client s3.Client | iam.Client | cloudfront.Client] struct {
	once   sync.Once
	client *Client
}

func (c *lazyClient[Client]) get(build func() *Client) *Client {
	c.once.Do(func() { c.client = build() })
	return c.client
}

// IAM returns the session's IAM client.
func (s *Session) IAM() *iam.Client {
	return s.iam.get(func() *iam.Client { return iam.NewFromConfig(s.config) })
}

// CloudFront returns the session's CloudFront client.
func (s *Session) CloudFront() *cloudfront.Client {
	return s.cloudFront.get(func() *cloudfront.Client { return cloudfront.NewFromConfig(s.config) })
}

// NamesAccount reports whether Options.AccountID is set, so that Account needs no call.
func (s *Session) NamesAccount() bool { return s.options.AccountID != "" }

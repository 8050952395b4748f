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

// Options choose credentials and region. What is empty is left to the SDK's own chain.
type Options struct {
	Profile, Region string
	// AccountID, if set, is the only account that the session may act in.
	AccountID string
	// S3Endpoint, if set, is that of a store that imitates S3.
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
	// refusal is why there are no credentials, if that is known beforehand.
	refusal error

	s3         shared[s3.Client]
	iam        shared[iam.Client]
	cloudFront shared[cloudfront.Client]

	credentials atomic.Pointer[aws.CredentialsProvider]
	// refused is whether AWS has turned the credentials down since they were loaded.
	refused atomic.Bool

	mu     sync.Mutex
	caller *Caller
	files  [sha256.Size]byte
}

// The Caller is whom the credentials belong to.
type Caller struct {
	ARN string
	Account
}

// NewSession reads the SDK's settings. It makes no call.
func NewSession(ctx context.Context, options Options) (*Session, error) {
	s := &Session{options: options, files: sharedFilesDigest()}
	loaded, err := load(ctx, options.Profile, options.Region)
	if s.region = loaded.Region; err == nil && s.region == "" {
		// IAM is global, but credentials from a role are set up with some region's STS.
		loaded, err = load(ctx, options.Profile, "us-east-1")
	}
	if err != nil {
		return nil, fmt.Errorf("AWS settings: %w; check --aws-profile, the AWS_* variables and ~/.aws/config", err)
	}
	s.credentials.Store(&loaded.Credentials)
	s.config = loaded
	s.config.HTTPClient = plainBodies{boundedAnswers{loaded.HTTPClient}}
	s.config.Credentials = aws.CredentialsProviderFunc(s.retrieve)
	s.config.APIOptions = append(s.config.APIOptions, s.explainErrors)
	return s, nil
}

func load(ctx context.Context, profile, region string) (aws.Config, error) {
	if err := checkFiles(); err != nil {
		return aws.Config{}, err
	}
	return config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(profile),
		config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(attemptTimeout)),
		config.WithRetryer(newRetryer),
		config.WithLogger(logging.Nop{}),
	)
}

// newRetryer has no quota, which one failing member of a fleet would use up for all.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff, o.RateLimiter = 2*time.Second, ratelimit.None })
}

// Region returns the region that the user set, in any way, or "".
func (s *Session) Region() string { return s.region }

// Caller asks STS once, and remembers the answer.
func (s *Session) Caller(ctx context.Context) (Caller, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.caller != nil {
		return *s.caller, nil
	}
	if s.refusal != nil {
		return Caller{}, s.refusal
	}

	out, err := sts.NewFromConfig(s.config).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return Caller{}, fmt.Errorf("ask AWS who the caller is: %w", err)
	}
	parsed, err := arn.Parse(aws.ToString(out.Arn))
	if err != nil {
		return Caller{}, fmt.Errorf("STS gave the caller as %q: %w", aws.ToString(out.Arn), err)
	}
	caller := Caller{ARN: parsed.String(), Account: Account{Partition: parsed.Partition, ID: cmp.Or(aws.ToString(out.Account), parsed.AccountID)}}
	if s.options.AccountID != "" && s.options.AccountID != caller.ID {
		return Caller{}, fmt.Errorf("%w: --account-id is %s, but they are those of %s; choose others with --aws-profile", ErrOtherAccount, s.options.AccountID, caller.ARN)
	}
	s.caller = &caller
	return caller, nil
}

// Account returns the account that was named, without a call, or else the caller's.
func (s *Session) Account(ctx context.Context) (Account, error) {
	if s.options.AccountID != "" {
		return Account{Partition: Partition(s.region), ID: s.options.AccountID}, nil
	}
	caller, err := s.Caller(ctx)
	return caller.Account, err
}

// shared is a client that is made once, when first needed.
type shared[Client s3.Client | iam.Client | cloudfront.Client] struct {
	once   sync.Once
	client *Client
}

func (c *shared[Client]) get(build func() *Client) *Client {
	c.once.Do(func() { c.client = build() })
	return c.client
}

// IAM returns a client.
func (s *Session) IAM() *iam.Client {
	return s.iam.get(func() *iam.Client { return iam.NewFromConfig(s.config) })
}

// CloudFront returns a client.
func (s *Session) CloudFront() *cloudfront.Client {
	return s.cloudFront.get(func() *cloudfront.Client { return cloudfront.NewFromConfig(s.config) })
}

// NamesAccount reports whether Account needs no call.
func (s *Session) NamesAccount() bool { return s.options.AccountID != "" }

package session

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
)

// A Route leads from a Session's credentials, or from static ones, through roles to other credentials.
type Route struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	Roles                                      []Hop
}

// A Hop is one role to assume. Its policies narrow the session.
type Hop struct {
	RoleARN, ExternalID, Policy string
	PolicyARNs                  []string
}

// IsEmpty reports whether the route leads nowhere else.
func (r Route) IsEmpty() bool { return r.AccessKeyID == "" && len(r.Roles) == 0 }

func (h Hop) from(config aws.Config) aws.CredentialsProvider {
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), h.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		if o.RoleSessionName = "irsad"; h.ExternalID != "" {
			o.ExternalID = &h.ExternalID
		}
		if h.Policy != "" {
			o.Policy = &h.Policy
		}
		for _, arn := range h.PolicyARNs {
			o.PolicyARNs = append(o.PolicyARNs, types.PolicyDescriptorType{Arn: &arn})
		}
	}))
}

// Along returns a session at the end of a route, in a region. It shares its connections with s, and makes no call.
func (s *Session) Along(route Route, region string) *Session {
	far := &Session{config: s.config.Copy(), region: region, parent: s}
	far.config.APIOptions = append(slices.Clone(s.config.APIOptions[:len(s.config.APIOptions)-1]), far.explainErrors)
	if region != "" {
		far.config.Region = region
	}
	if route.AccessKeyID != "" {
		far.config.Credentials = credentials.NewStaticCredentialsProvider(route.AccessKeyID, route.SecretAccessKey, route.SessionToken)
	}
	for _, hop := range route.Roles {
		far.config.Credentials = hop.from(far.config)
	}
	return far
}

// Refusing returns a session that fails with err, in place of one that could not be had.
func (s *Session) Refusing(err error) *Session {
	none := s.Along(Route{}, s.region)
	none.refusal = err
	none.config.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, err })
	return none
}

// AsOther asks STS for the session's account.
func (s *Session) AsOther(ctx context.Context) (*Other, error) {
	caller, err := s.Caller(ctx)
	return &Other{Account: caller.Account, config: s.config}, err
}

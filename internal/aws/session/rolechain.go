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

// A RoleChain is a chain of roles to assume in order. It starts from the static credentials, if set, and otherwise from a Session's.
type RoleChain struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	Roles                                      []AssumedRole
}

// An AssumedRole is one role to assume. Its policies narrow the session.
type AssumedRole struct {
	RoleARN, ExternalID, Policy string
	PolicyARNs                  []string
}

// IsEmpty reports whether the route leaves a Session's credentials as they are.
func (r RoleChain) IsEmpty() bool { return r.AccessKeyID == "" && len(r.Roles) == 0 }

// credentials returns a provider that assumes the role with the credentials of config, and caches the result.
func (h AssumedRole) credentials(config aws.Config) aws.CredentialsProvider {
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), h.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = "irsad"
		if h.ExternalID != "" {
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

// WithRoleChain returns a session with the credentials at the end of route, in a region.
// It shares its connections with s, and makes no call.
func (s *Session) WithRoleChain(route RoleChain, region string) *Session {
	derived := &Session{config: s.config.Copy(), region: region, parent: s}
	// The last option is always explainErrors. It is replaced, so that a refusal of these credentials is not blamed on those of s.
	derived.config.APIOptions = slices.Clone(s.config.APIOptions)
	derived.config.APIOptions[len(derived.config.APIOptions)-1] = derived.explainErrors
	if region != "" {
		derived.config.Region = region
	}
	if route.AccessKeyID != "" {
		derived.config.Credentials = credentials.NewStaticCredentialsProvider(route.AccessKeyID, route.SecretAccessKey, route.SessionToken)
	}
	for _, hop := range route.Roles {
		derived.config.Credentials = hop.credentials(derived.config)
	}
	return derived
}

// WithError returns a session whose calls fail with err. It stands in for a session whose credentials could not be found.
func (s *Session) WithError(err error) *Session {
	failing := s.WithRoleChain(RoleChain{}, s.region)
	failing.credentialsErr = err
	failing.config.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, err
	})
	return failing
}

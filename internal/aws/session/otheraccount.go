package session

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// An Other is another AWS account than the caller's, which irsad reaches by assuming a role in it.
type Other struct {
	Account
	RoleARN string

	config aws.Config
}

// Assume returns the account of a role. It makes no call: the role's credentials are fetched when needed, and renewed.
func (s *Session) Assume(roleARN, externalID string) (*Other, error) {
	role, err := arn.Parse(roleARN)
	if err != nil {
		return nil, fmt.Errorf("the role %.200q: %w", roleARN, err)
	}
	config := s.config.Copy()
	config.Credentials = AssumedRole{RoleARN: roleARN, ExternalID: externalID}.credentials(s.config)
	return &Other{Account: Account{Partition: role.Partition, ID: role.AccountID}, RoleARN: roleARN, config: config}, nil
}

// OwnAccount returns the session's own account as an Other. It asks STS which account that is.
func (s *Session) OwnAccount(ctx context.Context) (*Other, error) {
	caller, err := s.Caller(ctx)
	return &Other{Account: caller.Account, config: s.config}, err
}

// IAM returns an IAM client for the account. It assumes the role first, unless the cached credentials are still valid.
func (o *Other) IAM(ctx context.Context) (*iam.Client, error) {
	if _, err := o.config.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("assume %s: %w", o.RoleARN, withoutSDKWrappers(err))
	}
	return iam.NewFromConfig(o.config), nil
}

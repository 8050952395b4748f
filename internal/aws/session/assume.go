package session

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// An Other is an account that is reached by assuming a role in it.
type Other struct {
	Account
	RoleARN string

	config aws.Config
}

// Assume makes no call. The role's credentials are fetched when needed, and renewed.
func (s *Session) Assume(roleARN, externalID string) (*Other, error) {
	role, err := arn.Parse(roleARN)
	if err != nil {
		return nil, fmt.Errorf("the role %.200q: %w", roleARN, err)
	}
	other := &Other{Account: Account{Partition: role.Partition, ID: role.AccountID}, RoleARN: roleARN, config: s.config.Copy()}
	other.config.Credentials = Hop{RoleARN: roleARN, ExternalID: externalID}.from(s.config)
	return other, nil
}

// IAM assumes the role, unless its credentials are still good.
func (o *Other) IAM(ctx context.Context) (*iam.Client, error) {
	if _, err := o.config.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("assume %s: %w", o.RoleARN, innermost(err))
	}
	return iam.NewFromConfig(o.config), nil
}

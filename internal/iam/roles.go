package iam

import (
	"context"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
)

// A Role is one whose trust policy names a provider.
type Role struct {
	Name string `json:"name"`
	ARN  string `json:"arn"`
}

// Roles lists those of the provider's account. It errs on the side of too many,
// as it also counts a role that names the provider in a Deny.
func (p Provider) Roles(ctx context.Context) ([]Role, error) {
	roles := []Role{}
	for pages := awsiam.NewListRolesPaginator(p.Client, &awsiam.ListRolesInput{MaxItems: new(int32(1000))}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, role := range page.Roles {
			document, err := url.PathUnescape(aws.ToString(role.AssumeRolePolicyDocument))
			if err != nil {
				document = aws.ToString(role.AssumeRolePolicyDocument)
			}
			if strings.Contains(strings.ReplaceAll(document, `\/`, "/"), `"`+p.ARN+`"`) {
				roles = append(roles, Role{Name: aws.ToString(role.RoleName), ARN: aws.ToString(role.Arn)})
			}
		}
	}
	return roles, nil
}

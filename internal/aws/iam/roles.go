package iam

import (
	"context"
	"strings"
)

// A Role is one whose trust policy names a provider.
type Role struct {
	Name string `json:"name"`
	ARN  string `json:"arn"`
}

// Roles lists those of the provider's account. It errs on the side of too many,
// as it also counts a role that names the provider in a Deny.
func (p Provider) Roles(ctx context.Context) ([]Role, error) {
	all, err := allRoles(ctx, p.Client, func(string) {})
	if err != nil {
		return nil, err
	}
	roles := []Role{}
	for _, role := range all {
		if strings.Contains(strings.ReplaceAll(role.Trust, `\/`, "/"), `"`+p.ARN+`"`) {
			roles = append(roles, role.Role)
		}
	}
	return roles, nil
}

package iam

import (
	"context"
	"strings"
)

// A Role identifies an IAM role.
type Role struct {
	Name string `json:"name"`
	ARN  string `json:"arn"`
}

// Roles lists the roles whose trust policy names the provider. It searches the text, and so errs on the side of too many:
// it also counts a role that names the provider in a Deny, or in a statement that irsad cannot evaluate.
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

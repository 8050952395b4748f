package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderPermissionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "permissions", Short: "The least IAM policy that irsad needs with these settings"}
	job := cmd.Flags().String("for", string(policy.Bootstrap),
		"the `JOB`: bootstrap creates everything, daemon keeps it current, destroy removes it, "+
			"account-role is for a further account, selftest for that command, and roles for a pipeline that applies a folder of roles")
	var rules role.Rules
	addRuleFlags(cmd, &rules, role.IAMRules())
	return c.renderAction(cmd, func(ctx context.Context, s *setup.Setup) ([]byte, error) {
		purpose := policy.Purpose(*job)
		hasRule := slices.ContainsFunc(role.IAMRules(), func(rule role.Rule) bool { return cmd.Flags().Changed(rule.Name) })
		switch {
		case !slices.Contains(policy.Purposes(), purpose):
			return nil, fmt.Errorf("--for: %q must be one of %s", purpose, policy.Purposes())
		case purpose == policy.Roles:
			return s.PipelinePermissions(rules)
		case hasRule:
			return nil, errors.New("--permissions-boundary, --name-prefix and --path are for a pipeline's policy; pass --for roles")
		}
		s, err := s.ForAdoption(ctx)
		if err != nil {
			return nil, err
		}
		return s.Permissions(purpose)
	})
}

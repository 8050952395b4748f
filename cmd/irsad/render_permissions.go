package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/policy"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderPermissionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "permissions", Short: "The least IAM policy that irsad needs with these settings"}
	role := cmd.Flags().String("for", string(policy.Bootstrap), "the `JOB`: bootstrap, which creates everything, or daemon, which keeps it current")
	return c.renderer(cmd, func(_ context.Context, s *setup.Setup) ([]byte, error) {
		if role := policy.Role(*role); role == policy.Bootstrap || role == policy.Daemon {
			return s.Permissions(role)
		}
		return nil, fmt.Errorf("--for: %q must be bootstrap or daemon", *role)
	}, config.Hosting, config.AWS, config.Trust, config.Ledger)
}

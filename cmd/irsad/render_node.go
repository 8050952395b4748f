package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/bootstrap"
	"github.com/irsad/irsad/internal/setup"
)

// renderNodeCommand returns a command that prints a node's first-boot configuration in one format.
func (c *cli) renderNodeCommand(use, short string, format func(bootstrap.Node) ([]byte, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: "  irsad render " + use + ` --bucket my-oidc --region eu-west-1 \
    --binary-url https://files.example.com/irsad --binary-sha256 CHECKSUM`}
	var binary bootstrap.Binary
	cmd.Flags().StringVar(&binary.URL, "binary-url", "", "the `URL` from which the node fetches irsad")
	cmd.Flags().StringVar(&binary.SHA256, "binary-sha256", "", "the `CHECKSUM` that the binary must have")

	return c.renderAction(cmd, func(_ context.Context, s *setup.Setup) ([]byte, error) {
		node, err := s.BootstrapNode(binary)
		if err != nil {
			return nil, err
		}
		return format(node)
	})
}

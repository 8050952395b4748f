package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/kube/apiissuer"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderAPIServerIssuerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apiserver-issuer",
		Short: "What makes the API server its own issuer, with no bucket and no irsad server",
		Example: `  irsad render apiserver-issuer --issuer-url https://api.example.com
  irsad render apiserver-issuer --issuer-url https://api.example.com --part rbac | kubectl apply -f -`,
	}
	partName := cmd.Flags().String("part", "", "print one piece alone, by `NAME`: "+apiissuer.PartNames)
	dir := cmd.Flags().String("pki-dir", apiissuer.DefaultDir,
		"the control-plane nodes' `DIR` that holds the cluster's CA, and takes the new files")

	return c.renderAction(cmd, func(_ context.Context, s *setup.Setup) ([]byte, error) {
		recipe, err := s.APIServerRecipe(*dir)
		if err != nil {
			return nil, err
		}
		text := recipe.Guide()
		part := apiissuer.Part(*partName)
		if cmd.Flags().Changed("part") {
			text, err = recipe.Render(part)
		}
		if err != nil {
			return nil, err
		}
		if c.asJSON && !part.IsYAML() {
			return nil, errors.New("only a --part that is YAML has a JSON form; leave out -o json")
		}
		return c.formatManifests([]byte(text))
	})
}

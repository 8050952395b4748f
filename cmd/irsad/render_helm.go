package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/chart"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderHelmValuesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "helm-values",
		Short: "The Helm chart's values for these settings, with the webhook",
		Example: `  irsad render helm-values --config irsad.yaml --image registry.example.com/irsad:1.2.3 --irsad-role ARN |
    helm upgrade --install irsad deploy/helm/irsad --namespace irsad --create-namespace --values -`,
	}
	var options chart.Options
	image := cmd.Flags().String("image", "", "irsad's `IMAGE` in your registry, with its tag")
	// This is no setting: as role-arn in a config file, it would also name the role for every `irsad role create`.
	cmd.Flags().StringVar(&options.RoleARN, "irsad-role", "", "the `ARN` of irsad's own role, from role create --for-irsad")
	cmd.Flags().BoolVar(&options.NoIssuer, "no-issuer", false, "install only the webhook, as something else keeps the issuer current")
	cmd.Flags().BoolVar(&options.NoWebhook, "no-webhook", false, "install no webhook, as pods get their role in another way")
	c.fleetSupport[cmd] = fleetSupport{refusesMember: true}

	return c.renderAction(cmd, func(_ context.Context, s *setup.Setup) (values []byte, err error) {
		if *image != "" {
			if options.Image, err = kube.ParseImage(*image); err != nil {
				return nil, fmt.Errorf("--image %w", err)
			}
		}
		if values, err = s.ChartValues(options); err != nil {
			return nil, err
		}
		return c.formatManifests(values)
	})
}

package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/internal/bootstrap"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderCommand() *cobra.Command {
	return commandGroup("render", "Print a document, a policy or a node's configuration",
		c.renderJWKSCommand(), c.renderDiscoveryCommand(), c.renderTrustPolicyCommand(), c.renderPermissionsCommand(),
		c.renderAdmissionPolicyCommand(), c.renderAWSConfigCommand(), c.renderAPIServerIssuerCommand(), c.renderECRCommand(),
		c.renderClusterAPICommand(), c.renderHelmValuesCommand(),
		c.renderNodeCommand("ignition", "Ignition config that runs apply when Flatcar or Fedora CoreOS first boots", bootstrap.Ignition),
		c.renderNodeCommand("cloud-init", "cloud-init config that runs apply when an Ubuntu node first boots", bootstrap.CloudInit))
}

// A renderer returns the document that a render command prints.
type renderer func(context.Context, *setup.Setup) ([]byte, error)

// renderAction makes cmd print the document that render returns.
func (c *cli) renderAction(cmd *cobra.Command, render renderer) *cobra.Command {
	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		document, err := render(cmd.Context(), s)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", bytes.TrimSpace(document))
		return err
	})
}

func (c *cli) renderJWKSCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "jwks", Short: "The JWKS of the key files, or else of the cluster"}
	return c.renderAction(cmd, func(ctx context.Context, s *setup.Setup) ([]byte, error) { return s.JWKS(ctx) })
}

func (c *cli) renderDiscoveryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "discovery", Short: "The openid-configuration document"}
	return c.renderAction(cmd, func(_ context.Context, s *setup.Setup) ([]byte, error) {
		iss, err := s.Issuer()
		return iss.Discovery(), err
	})
}

func (c *cli) renderTrustPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "trust-policy", Short: "A role's trust policy, for --service-account or as a template for envsubst"}
	clusterAPI := cmd.Flags().Bool("cluster-api", false, "print Cluster API's template, which does not check the audience")
	return c.renderAction(cmd, func(ctx context.Context, s *setup.Setup) ([]byte, error) {
		return s.TrustPolicy(ctx, *clusterAPI)
	})
}

// formatManifests converts YAML to JSON for -o json. Several documents become a List, as in kubectl.
func (c *cli) formatManifests(text []byte) ([]byte, error) {
	if !c.asJSON {
		return text, nil
	}
	documents := bytes.Split(text, []byte("\n---\n"))
	for i, document := range documents {
		// The split removed the last line end, which belongs to the value if the document ends in a block scalar.
		converted, err := yaml.YAMLToJSON(append(bytes.Clone(document), '\n'))
		if err != nil {
			return nil, err
		}
		documents[i] = converted
	}
	if len(documents) == 1 {
		return documents[0], nil
	}
	return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"List","items":[%s]}`, bytes.Join(documents, []byte(","))), nil
}

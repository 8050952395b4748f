package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/ecr"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderECRCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ecr-credential-provider",
		Short: "What the kubelet needs to pull from ECR with a ServiceAccount's token",
		Example: `  irsad render ecr-credential-provider --as rbac | kubectl apply -f -
  irsad render ecr-credential-provider --as config > credential-providers.yaml`,
	}
	form := cmd.Flags().String("as", "all", "the `PART`: config for the kubelet, its flags, rbac for the nodes, or all three to read")
	return c.renderAction(cmd, func(_ context.Context, s *setup.Setup) ([]byte, error) {
		audience := s.Config().Audiences[0]
		config, rbac := ecr.KubeletConfig(audience), ecr.NodeRBAC(audience)
		switch {
		case *form == "config":
			return c.formatManifests([]byte(config))
		case *form == "rbac":
			return c.formatManifests([]byte(rbac))
		case *form != "flags" && *form != "all":
			return nil, fmt.Errorf("--as: %.100q must be config, flags, rbac or all", *form)
		case c.asJSON:
			return nil, errors.New("the kubelet's flags have no JSON form; leave out -o json, or pass --as config or --as rbac")
		case *form == "flags":
			return []byte(ecr.KubeletFlags), nil
		}
		return []byte("# 1. Apply this to the cluster (--as rbac).\n" + rbac +
			"---\n# 2. Save this on each node, beside the plugin ecr-credential-provider v1.34 or later (--as config).\n" + config +
			"# 3. Give each kubelet these flags, which say where the two are, and restart it (--as flags).\n#    " + ecr.KubeletFlags), nil
	})
}

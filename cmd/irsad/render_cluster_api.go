package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/kube/capi/manifests"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderClusterAPICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster-api",
		Short: "The Cluster API manifests from stdin, with IRSA added",
		Long: "Copy Cluster API manifests from stdin to stdout, and have each Cluster get an issuer from the\n" +
			"fleet and sign with it. Pass the fleet's hosting settings. It makes no network call.",
		Example: `  clusterctl generate cluster prod | irsad render cluster-api --config irsad.yaml | kubectl apply -f -
  irsad render cluster-api --bucket my-oidc --region eu-west-1 --roll accept <prod.yaml >prod-next.yaml`,
	}
	var roll manifests.Roll
	const rollUsage = "for a running cluster, the `STEP`: accept, and then sign (default: the cluster is new)"
	cmd.Flags().Func("roll", rollUsage, func(text string) error {
		roll = manifests.Roll(text)
		if roll != manifests.Accept && roll != manifests.Sign {
			return errors.New("must be accept or sign")
		}
		return nil
	})
	image := cmd.Flags().String("image", "", "also install the webhook in each cluster, from irsad's `IMAGE` with its tag")
	c.fleetSupport[cmd] = fleetSupport{refusesMember: true}

	return c.withSettings(cmd, func(cmd *cobra.Command, s *setup.Setup) error {
		if c.asJSON {
			return errors.New("documents pass through as they are written, so there is no JSON form; leave out -o json")
		}
		options, err := s.ForManifests(cmd.Context())
		if err != nil {
			return err
		}
		options.Roll = roll
		options.Image = *image
		input, err := readManifests(cmd.InOrStdin())
		if err != nil {
			return err
		}
		result, err := manifests.Filter(input, options)
		if err != nil {
			return err
		}
		for _, notice := range result.Notices {
			s.Notify(oneLine(notice))
		}
		_, err = cmd.OutOrStdout().Write(result.Manifests)
		return err
	})
}

func readManifests(stdin io.Reader) ([]byte, error) {
	if file, isFile := stdin.(*os.File); isFile && isTerminal(file) {
		return nil, errors.New("this command filters stdin; pipe a cluster's manifests into it, or add <FILE")
	}
	input, err := io.ReadAll(io.LimitReader(stdin, manifests.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("stdin cannot be read: %w", err)
	}
	return input, nil
}

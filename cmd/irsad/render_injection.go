package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/irsad/irsad/internal/aws/sdkconfig"
	"github.com/irsad/irsad/internal/setup"
)

func (c *cli) renderAdmissionPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "admission-policy",
		Short:   "A MutatingAdmissionPolicy that gives pods their role with no webhook",
		Example: "  irsad render admission-policy --aws-default-region eu-west-1 --sts-regional-endpoint | kubectl apply -f -",
	}
	apiVersion := cmd.Flags().String("api-version", "v1beta1",
		"the policy's `VERSION`: v1beta1 for Kubernetes 1.34 and 1.35, or v1 for later ones; if left out, the cluster is asked first")
	return c.renderAction(cmd, func(ctx context.Context, s *setup.Setup) ([]byte, error) {
		if *apiVersion != "v1" && *apiVersion != "v1beta1" {
			return nil, fmt.Errorf("--api-version: %.100q must be v1 or v1beta1", *apiVersion)
		}
		settings := s.Config()
		if !cmd.Flags().Changed("api-version") {
			served, err := servedPolicyVersion(ctx, s)
			if err != nil {
				s.Notify("no cluster said which version it takes, so the policy is " + *apiVersion + "; from Kubernetes 1.36, pass --api-version v1")
			}
			*apiVersion = cmp.Or(served, *apiVersion)
		}
		policy, err := settings.Injection().Policy(*apiVersion)
		if err != nil {
			return nil, err
		}
		return c.formatManifests(policy)
	})
}

// servedPolicyVersion returns the version of MutatingAdmissionPolicy that the cluster takes.
// Kubernetes 1.34 and 1.35 have the kind only with v1beta1 turned on, and later ones have it in v1.
func servedPolicyVersion(ctx context.Context, s *setup.Setup) (string, error) {
	const timeout = 5 * time.Second
	settings := s.Config()
	cluster, err := s.Connect(settings.ClusterOptions(timeout))
	if err != nil {
		return "", err
	}
	info, err := cluster.ClusterInfo(ctx)
	switch {
	case err != nil:
		return "", err
	case info.Before(36):
		return "v1beta1", nil
	case !info.Since(36):
		return "", fmt.Errorf("the cluster's version is %q", info.Version)
	}
	return "v1", nil
}

func (c *cli) renderAWSConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "aws-config",
		Short: "An AWS config file for a role, its Secret, or the patch that mounts it",
		Example: `  set -- --role-arn arn:aws:iam::111122223333:role/ack-s3 --region eu-west-1 --secret ack/aws-config
  irsad render aws-config "$@" --as secret | kubectl apply -f -
  irsad render aws-config "$@" --as patch --container controller > patch.yaml
  kubectl -n ack patch deployment ack-s3 --patch-file patch.yaml`,
	}
	var options sdkconfig.Options
	flags := cmd.Flags()
	flags.StringVar(&options.As, "as", "",
		"the `FORM`: file, secret, patch for a workload, or subscription for OLM (default: file, or secret for a CredentialsRequest)")
	flags.StringVar(&options.Secret, "secret", "", "the Secret's `NAMESPACE/NAME`")
	flags.StringVar(&options.Key, "secret-key", sdkconfig.CredentialsKey, "the file's `KEY` in the Secret: credentials or config")
	flags.Func("container", "the `NAME` of a container to patch; repeats", func(names string) error {
		// StringSliceVar would silently drop everything after a line end.
		options.Containers = append(options.Containers, strings.Split(names, ",")...)
		return nil
	})
	flags.StringVar(&options.MountPath, "mount-path", sdkconfig.DefaultMountPath, "the Secret's `DIR` in the container")
	flags.StringVar(&options.TokenPath, "token-path", "",
		"the token's `FILE` in the container (default: OpenShift's for the audience openshift, else the webhook's)")
	flags.StringVar(&options.ChainRoleARN, "chain-role-arn", "", "the `ARN` of a role to assume in turn, as in another account")
	flags.StringVar(&options.ExternalID, "external-id", "", "the `ID` that the chained role asks for")
	flags.StringArrayVar(&options.Requests, "credentials-request", nil,
		"take Secrets, roles and token paths from OpenShift's CredentialsRequests at `PATH`, a file or folder; repeats")
	flags.StringVar(&options.RolePrefix, "role-prefix", "",
		"the `NAME` that ccoctl was given, for requests that name no role; needs --account-id")

	return c.renderAction(cmd, func(_ context.Context, s *setup.Setup) ([]byte, error) {
		settings := s.Config()
		rendered, err := sdkconfig.Render(options, settings)
		if err != nil {
			return nil, err
		}
		if settings.Region == "" && settings.Injection().Region == "" {
			s.Notify("the file has no region, and some SDKs reach STS only with one; " +
				"pass --region or --aws-default-region, unless the program sets its own")
		}
		if c.asJSON && options.Form() == sdkconfig.AsFile {
			return nil, errors.New("a config file has no JSON form; leave out -o json, or pass --as secret")
		}
		return c.formatManifests(rendered)
	})
}

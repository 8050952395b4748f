package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/bootstrap"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/chart"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
)

// JWKS returns the JWKS of the sources' keys. With key files it asks no cluster, unless the settings name one explicitly.
func (s *Setup) JWKS(ctx context.Context) ([]byte, error) {
	// This is decided before --distro adds a kubeconfig that the user did not name.
	isClusterNamed := s.namesCluster() || len(s.config.APIServers) > 0
	if err := s.applyDistro(); err != nil {
		return nil, err
	}
	c := s.config
	servers, err := s.apiServers(!c.NoCluster && (isClusterNamed || len(c.KeyFiles) == 0), interactive)
	if err != nil {
		return nil, err
	}
	set, err := s.sources(servers).Keys(ctx)
	return issuer.JWKS(set), err
}

// TrustPolicy returns the strict policy, or Cluster API's template. It asks STS
// for the account only if none is named.
func (s *Setup) TrustPolicy(ctx context.Context, clusterAPI bool) ([]byte, error) {
	subject := s.config.ServiceAccount
	if subject == (policy.Subject{}) {
		subject = policy.Placeholder
	} else if clusterAPI {
		return nil, errors.New("--cluster-api prints a template for envsubst; leave out --service-account")
	}
	iss, err := s.Issuer()
	if err != nil {
		return nil, err
	}
	account, err := s.aws.Account(ctx)
	if err != nil {
		return nil, fmt.Errorf("pass --account-id to render offline; tried to %w", err)
	}
	if clusterAPI {
		return policy.ClusterAPITrust(account.ProviderARN(iss.Name())), nil
	}
	return policy.StrictTrust(account.ProviderARN(iss.Name()), subject, s.config.Audiences), nil
}

// BootstrapNode returns what a new control-plane node needs to run `irsad apply` with these settings.
func (s *Setup) BootstrapNode(binary bootstrap.Binary) (bootstrap.Node, error) {
	c := s.config
	if _, err := s.configuredIssuer(); err != nil {
		return bootstrap.Node{}, err
	}
	switch {
	case c.Listen != "":
		return bootstrap.Node{}, errors.New("a node runs `irsad apply` once, which cannot serve --listen; " +
			"use --bucket, or install irsad.service on the node")
	case c.Adopt || c.TakeOver || c.ShortenRetention:
		return bootstrap.Node{}, errors.New("a node would repeat --adopt, --take-over or --shorten-retention at every boot; " +
			"leave it out, and run `irsad apply` with it once")
	}
	file, err := c.NodeFile(s.aws.Region())
	return bootstrap.Node{Binary: binary, Config: file, Paths: c.NodePaths(), Wait: c.Wait}, err
}

// ChartValues returns the settings as values for the Helm chart. It makes no call.
func (s *Setup) ChartValues(options chart.Options) ([]byte, error) {
	c := s.config
	if options.NoIssuer && options.NoWebhook {
		return nil, errors.New("--no-issuer and --no-webhook leave nothing to install; remove one of them")
	}
	if !options.NoIssuer && !c.Fleet.ClusterBuckets {
		if _, err := s.baseIssuer(); err != nil {
			return nil, err
		}
	}
	cas, err := s.issuerCAFile.Load()
	if err != nil {
		return nil, err
	}
	options.IssuerCA = string(pki.EncodeCertificates(cas))
	options.Region = s.aws.Region()
	values, leftOut, err := chart.Values(c, options)
	if len(leftOut) > 0 {
		s.Notify("the chart's pods do without these settings, which are left out: " + strings.Join(leftOut, ", "))
	}
	if err == nil && !options.NoIssuer && c.Listen != "" && c.State == (config.State{}) {
		s.Notify("the chart keeps the ledger and the CA in Secrets, and takes neither from this machine")
	}
	if err == nil && !options.NoIssuer && c.S3Profile != "" {
		s.Notify("give Helm an aws.existingSecret whose files have the profile of --s3-profile")
	}
	return values, err
}

package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/issuer"
)

// RoleRequest completes one with the settings that name a role and its ServiceAccounts.
func (s *Setup) RoleRequest(r role.Request, args []string) role.Request {
	r.ServiceAccounts = s.config.Given("service-account")
	r.Name, r.RoleARN = strings.Join(args, ""), s.config.RoleARN
	return r
}

// Roles returns the manager of the issuer's roles. With no issuer set, that is the one that the cluster signs as.
func (s *Setup) Roles(ctx context.Context, annotates bool) (m role.Manager, err error) {
	c := s.config
	m = role.Manager{IAM: s.iamDirectory(), Injection: c.Injection(), Kubectl: "kubectl " + c.KubectlFlags()}
	m.ClusterName, m.Audiences = c.ClusterName, c.Audiences
	if !c.NoCluster && (annotates || c.IssuerURL == "" && c.Bucket == "") {
		if m.Cluster, err = s.clusterForRoles(", or work without a cluster: --issuer-url URL --no-cluster"); err != nil {
			return m, err
		}
	}
	if m.IssuerURL, err = s.issuerForRoles(ctx, m.Cluster); err != nil {
		return m, err
	}
	caller, err := s.aws.Caller(ctx)
	m.Account = caller.Account
	return m, err
}

func (s *Setup) iamDirectory() iam.Directory {
	return iam.Directory{Client: s.aws.IAMForRoles(s.Say), Say: s.Say}
}

func (s *Setup) clusterForRoles(otherwise string) (*client.Client, error) {
	options := s.config.ClusterOptions(attended.timeout)
	options.NoClusterHint = otherwise
	return client.Connect(options)
}

func (s *Setup) issuerForRoles(ctx context.Context, cluster *client.Client) (string, error) {
	if cluster == nil || s.config.IssuerURL != "" || s.config.Bucket != "" {
		iss, err := s.Issuer()
		return iss.URL(), err
	}
	signing := cluster.SigningIssuer(ctx)
	if signing == "" {
		return "", errors.New("no issuer is set, and the API server did not name its own; pass --config, --bucket or --issuer-url, or check the kubeconfig")
	}
	// Some managed clusters end theirs in a slash, which the provider's name keeps.
	iss, err := issuer.New(strings.TrimSuffix(signing, "/"), "jwks")
	if err != nil || iss.CheckPublic() != nil {
		return "", fmt.Errorf("no issuer is set, and the cluster signs as %.300q, which STS cannot reach; pass --config, --bucket or --issuer-url", signing)
	}
	s.Say("using the cluster's own issuer, " + signing)
	return signing, nil
}

package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/aws/role"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/issuer"
)

// RoleRequest completes a request with the role's name from args, and with the settings that name a role and its ServiceAccounts.
func (s *Setup) RoleRequest(request role.Request, args []string) role.Request {
	request.Name = strings.Join(args, "")
	request.RoleARN = s.config.RoleARN
	request.ServiceAccounts = s.config.Given("service-account")
	request.Cluster = s.ClusterForRoles()
	return request
}

// DaemonRoleRequest makes a request that of irsad's own role, with the least permissions that the daemon needs under these settings.
func (s *Setup) DaemonRoleRequest(request role.Request) (role.Request, error) {
	if s.config.Fleet.Enabled {
		return request, errors.New("--for-irsad makes a role of the issuer itself, and a fleet's management cluster has none; " +
			"take the policy from `irsad render permissions --for daemon`")
	}
	iss, err := s.Issuer()
	if err != nil {
		return request, err
	}
	named := *s
	named.config.IssuerURL = iss.URL() // Without the name that CloudFront has assigned, the policy would cover every such provider.
	permissions, err := named.Permissions(policy.Daemon)
	if err != nil {
		return request, err
	}
	if request, err = request.ForDaemon(permissions); err != nil {
		return request, fmt.Errorf("--for-irsad %w", err)
	}
	return request, nil
}

// RoleManagerFor returns the roles of a request, and their manager.
func (s *Setup) RoleManagerFor(ctx context.Context, request role.Request) (role.Manager, []role.Spec, error) {
	specs, err := request.Specs()
	if err != nil {
		return role.Manager{}, nil, err
	}
	manager, err := s.RoleManager(ctx, role.Annotates(specs))
	return manager, specs, err
}

// ClusterForRoles returns how roles' names refer to the cluster. No name in Kubernetes has an underscore, so members' names cannot clash.
func (s *Setup) ClusterForRoles() role.Cluster {
	if s.member == nil {
		return role.Cluster{Name: s.config.ClusterName}
	}
	name := s.member.Name.Namespace + "_" + s.member.Name.Name
	return role.Cluster{Name: name, DefaultPrefix: name + "_"}
}

// RoleManager returns the manager of the issuer's roles, for which it calls STS. If no issuer is set, it asks the cluster for its own.
// annotates is whether the command changes ServiceAccounts, and so needs the cluster in any case.
func (s *Setup) RoleManager(ctx context.Context, annotates bool) (manager role.Manager, err error) {
	if s.isWholeFleet() {
		return manager, errNoMember
	}
	needsCluster := !s.config.NoCluster && (annotates || s.config.IssuerURL == "" && s.config.Bucket == "")
	if needsCluster {
		if err := s.useNodesKubeconfig(); err != nil {
			return manager, err
		}
	}
	c := s.config
	manager = role.Manager{
		IAM:       s.iamDirectory(),
		Injection: c.Injection(),
		Kubectl:   "kubectl " + c.KubectlFlags(),
	}
	manager.ClusterName = c.ClusterName
	manager.Audiences = c.Audiences
	if needsCluster {
		manager.Cluster, err = s.connectWithHint(", or work without a cluster: --issuer-url URL --no-cluster")
		if err != nil {
			return manager, err
		}
	}
	manager.IssuerURL, err = s.issuerForRoles(ctx, manager.Cluster)
	if err != nil {
		return manager, err
	}
	caller, err := s.aws.Caller(ctx)
	if err != nil {
		return manager, err
	}
	manager.Account = caller.Account
	manager.OtherAccounts = map[string]func(context.Context) (iam.Directory, error){}
	for _, roleARN := range c.AccountRoles {
		account, connect, err := s.otherAccount(roleARN)
		if err != nil {
			return manager, err
		}
		if account != caller.Account {
			manager.OtherAccounts[account.ID] = connect
		}
	}
	return manager, nil
}

// otherAccount returns the account of one of the --account-role, and a function that assumes that role.
func (s *Setup) otherAccount(roleARN string) (session.Account, func(context.Context) (iam.Directory, error), error) {
	other, err := s.aws.Assume(roleARN, s.config.ExternalID)
	if err != nil {
		return session.Account{}, nil, fmt.Errorf("--account-role: %w", err)
	}
	return other.Account, func(ctx context.Context) (iam.Directory, error) {
		client, err := other.IAMForRoles(ctx, s.Notify)
		return iam.Directory{Client: client, Notify: s.Notify}, err
	}, nil
}

// PipelinePermissions returns the policy for `irsad role apply` with these rules.
func (s *Setup) PipelinePermissions(rules role.Rules) ([]byte, error) {
	fence, err := rules.Fence(s.ClusterForRoles().Name)
	if err != nil {
		return nil, err
	}
	return policy.PipelinePermissions(session.Partition(s.aws.Region()), fence, s.config.AccountRoles), nil
}

func (s *Setup) iamDirectory() iam.Directory {
	return iam.Directory{Client: s.aws.IAMForRoles(s.Notify), Notify: s.Notify}
}

func (s *Setup) issuerForRoles(ctx context.Context, cluster *client.Client) (string, error) {
	if cluster == nil || s.config.IssuerURL != "" || s.config.Bucket != "" {
		iss, err := s.Issuer()
		return iss.URL(), err
	}
	signing := cluster.SigningIssuer(ctx)
	if signing == "" {
		return "", errors.New("no issuer is set, and the API server did not name its own; " +
			"pass --config, --bucket or --issuer-url, or check the kubeconfig")
	}
	// Some managed clusters end their issuer URL with a slash, which the provider's name keeps.
	iss, err := issuer.New(strings.TrimSuffix(signing, "/"), "jwks")
	if err != nil || iss.CheckPublic() != nil {
		return "", fmt.Errorf("no issuer is set, and the cluster signs as %.300q, which STS cannot reach; "+
			"pass --config, --bucket or --issuer-url", signing)
	}
	s.Notify("using the cluster's own issuer, " + signing)
	return signing, nil
}

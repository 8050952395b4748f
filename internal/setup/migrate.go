package setup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/kube/migrate"
	"github.com/irsad/irsad/issuer"
)

// MigrateFlags holds the flags that only `irsad migrate` has.
type MigrateFlags struct {
	Distro       string
	OldIssuers   []string
	AssumeRolled bool
}

// ForMigration returns what `irsad migrate` needs. The Migration has no cluster with --no-cluster,
// or if an installer is named and there is no kubeconfig.
func (s *Setup) ForMigration(flags MigrateFlags) (migrate.Migration, error) {
	installer, err := s.namedInstaller(flags.Distro)
	if err != nil {
		return migrate.Migration{}, err
	}
	for _, old := range flags.OldIssuers {
		if err := config.RefuseFileContent("--old-issuer", old); err != nil {
			return migrate.Migration{}, err
		}
	}
	iss, err := s.Issuer()
	if err != nil {
		return migrate.Migration{}, err
	}
	cluster, err := s.clusterForInstaller(installer)
	if err != nil {
		return migrate.Migration{}, err
	}
	c := s.config
	hasClass := false
	if s.member != nil && s.member.Cluster.UsesKubeadm {
		installer = cmp.Or(installer, distro.ClusterAPI)
		hasClass = s.member.Cluster.HasClass
	}
	return migrate.Migration{
		Options: migrate.Options{
			Issuer: iss.URL(), Installer: installer, OldIssuers: flags.OldIssuers, AWSAudiences: c.Audiences,
			ServersNamed: len(c.APIServers) > 0, AssumeRolled: flags.AssumeRolled, HasClass: hasClass,
		},
		Cluster: cluster,
		Servers: s.apiServersOf(cluster, interactive),
		Account: s.tokenServiceAccount(cluster),
		Kubectl: "kubectl " + c.KubectlFlags(),

		IsInstallerFromSettings: flags.Distro == "",
		IsDestroyed: func(ctx context.Context) bool {
			stored, _ := s.readLedger(ctx) // A ledger that cannot be read has no mark.
			return stored.Known.IsInTeardown()
		},
		Fetch: func(ctx context.Context) (issuer.Published, error) { return s.fetchPublished(ctx, iss, cluster) },
	}, nil
}

// namedInstaller prefers the command's own --distro, which accepts more installers than the setting does.
func (s *Setup) namedInstaller(flag string) (distro.Name, error) {
	if err := config.RefuseFileContent("--distro", flag); err != nil {
		return "", err
	}
	return distro.ParseInstaller(cmp.Or(flag, string(s.config.Distro)))
}

// clusterForInstaller returns the cluster for init and migrate, or nil for one that does not exist yet.
// It uses the installer's kubeconfig only on a control-plane node, because these commands also run on laptops.
func (s *Setup) clusterForInstaller(installer distro.Name) (*client.Client, error) {
	c := &s.config
	if s.member != nil {
		return s.connectWithHint("")
	}
	if c.NoCluster && s.namesCluster() {
		return nil, errors.New("a cluster is named, but no-cluster is set, which here means a cluster that has never run; " +
			"remove one of them")
	}
	if c.NoCluster {
		return nil, nil
	}
	if layout, onNode := localLayout(c.Distro); onNode && layout.Kubeconfig != "" {
		if err := s.applyDistro(); err != nil {
			return nil, err
		}
	}
	options := c.ClusterOptions(interactive.timeout)
	options.NoClusterHint = ", or --no-cluster with --distro NAME for a cluster that does not exist yet"
	cluster, err := s.Connect(options)
	if !client.IsUnconfigured(err) || installer == "" || c.Kubeconfig != "" || len(c.APIServers) > 0 {
		return cluster, err
	}
	layout, onNode := localLayout(installer)
	switch {
	case !onNode:
		s.Notify("found no kubeconfig, so this is for a cluster that does not exist yet")
		return nil, nil
	case layout.Kubeconfig != "":
		*c, err = c.With("kubeconfig", layout.Kubeconfig)
		if err != nil {
			return nil, err
		}
		return s.clusterForInstaller(installer)
	}
	return nil, err
}

// localLayout returns an installer's file paths, and whether its key file shows that this machine is one of its nodes.
func localLayout(name distro.Name) (distro.Layout, bool) {
	layout, err := distro.Find(os.DirFS("/"), name)
	if err != nil || name != distro.Auto && layout.Name != name {
		return layout, false
	}
	_, err = os.Stat(layout.KeyFile)
	return layout, !errors.Is(err, fs.ErrNotExist)
}

// tokenServiceAccount returns the ServiceAccount for which irsad requests a token, to see how the API server signs.
func (s *Setup) tokenServiceAccount(cluster *client.Client) kube.ObjectName {
	var own kube.ObjectName
	if cluster != nil {
		own = cluster.Place().ServiceAccount
	}
	return cmp.Or(s.config.CanaryServiceAccount, own, kube.ObjectName{Namespace: "default", Name: "default"})
}

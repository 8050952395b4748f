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

// MigrationFlags are those of migrate alone.
type MigrationFlags struct {
	Distro       string
	OldIssuers   []string
	AssumeRolled bool
}

// ForMigration returns one with no cluster if an installer is named, and no cluster is wanted or set up.
func (s *Setup) ForMigration(flags MigrationFlags) (migrate.Migration, error) {
	installer, err := s.namedInstaller(flags.Distro)
	for _, old := range flags.OldIssuers {
		err = cmp.Or(err, config.RefuseFileContent("--old-issuer", old))
	}
	iss, issuerErr := s.Issuer()
	if err = cmp.Or(err, issuerErr); err != nil {
		return migrate.Migration{}, err
	}
	cluster, err := s.installedCluster(installer)
	if err != nil {
		return migrate.Migration{}, err
	}
	c := s.config
	return migrate.Migration{
		Options: migrate.Options{
			Issuer: iss.URL(), Installer: installer, OldIssuers: flags.OldIssuers, AWSAudiences: c.Audiences,
			ServersNamed: len(c.APIServers) > 0, AssumeRolled: flags.AssumeRolled,
		},
		Cluster: cluster, Servers: s.apiServersBehind(cluster, attended), Account: s.signingAccount(cluster), Kubectl: "kubectl " + c.KubectlFlags(),
		Fetch: func(ctx context.Context) (issuer.Published, error) { return s.fetchPublished(ctx, iss, cluster) },
	}, nil
}

// namedInstaller prefers the command's own flag, which knows more installers than the setting.
func (s *Setup) namedInstaller(flag string) (distro.Name, error) {
	if err := config.RefuseFileContent("--distro", flag); err != nil {
		return "", err
	}
	return distro.ParseInstaller(cmp.Or(flag, string(s.config.Distro)))
}

// installedCluster takes a node's kubeconfig only on such a node, as these commands also run on laptops.
func (s *Setup) installedCluster(installer distro.Name) (*client.Client, error) {
	c := &s.config
	if c.NoCluster && s.namesCluster() {
		return nil, errors.New("a cluster is named, but no-cluster is set, which here means one that has never run; remove one of them")
	}
	if c.NoCluster {
		return nil, nil
	}
	if layout, onNode := layoutHere(c.Distro); onNode && layout.Kubeconfig != "" {
		if err := s.findNode(); err != nil {
			return nil, err
		}
	}
	options := c.ClusterOptions(attended.timeout)
	options.NoClusterHint = ", or --no-cluster with --distro NAME for a cluster that does not exist yet"
	cluster, err := client.Connect(options)
	if !client.IsUnconfigured(err) || installer == "" || c.Kubeconfig != "" || len(c.APIServers) > 0 {
		return cluster, err
	}
	switch layout, onNode := layoutHere(installer); {
	case !onNode:
		s.Say("found no kubeconfig, so this is for a cluster that does not exist yet")
		return nil, nil
	case layout.Kubeconfig != "":
		if *c, err = c.With("kubeconfig", layout.Kubeconfig); err != nil {
			return nil, err
		}
		return s.installedCluster(installer)
	}
	return nil, err
}

func layoutHere(name distro.Name) (distro.Layout, bool) {
	layout, err := distro.Find(os.DirFS("/"), name)
	if err != nil || name != distro.Auto && layout.Name != name {
		return layout, false
	}
	_, err = os.Stat(layout.KeyFile)
	return layout, !errors.Is(err, fs.ErrNotExist)
}

func (s *Setup) signingAccount(cluster *client.Client) kube.ObjectName {
	var own kube.ObjectName
	if cluster != nil {
		own = cluster.Place().ServiceAccount
	}
	return cmp.Or(s.config.CanaryServiceAccount, own, kube.ObjectName{Namespace: "default", Name: "default"})
}

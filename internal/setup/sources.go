package setup

import (
	"time"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/internal/source/keyfile"
)

// A mode says how a command waits for the cluster, and whether it keeps running.
type mode struct {
	// timeout limits each call to the API server, and probeTimeout each call to a replica that a firewall may hide.
	timeout, probeTimeout time.Duration
	// waitsForKubeconfig allows a kubeconfig that is not written yet.
	waitsForKubeconfig bool
	isDaemon, serves   bool
}

var (
	// A person may need time to sign in through a kubeconfig's plugin.
	attended = mode{timeout: time.Minute, probeTimeout: 3 * time.Second}
	// A daemon, or an apply that waits, has key files waiting, and will ask again.
	unattended = mode{timeout: 5 * time.Second, probeTimeout: 1500 * time.Millisecond, waitsForKubeconfig: true}
)

// apiServers returns nil if there is no cluster, or if it is not wanted. A fleet's member has its own in any case.
func (s *Setup) apiServers(isWanted bool, mode mode) (*apiserver.Source, error) {
	switch {
	case s.isWholeFleet():
		return nil, errNoMember
	case s.member != nil && s.member.Workload != nil:
		return &apiserver.Source{Client: s.member.Workload, ProbeTimeout: unattended.probeTimeout}, nil
	case s.member != nil || !isWanted:
		return nil, nil
	}
	options := s.config.ClusterOptions(mode.timeout)
	options.WaitForKubeconfig = mode.waitsForKubeconfig || s.foundNode
	options.NoClusterHint = ", or work without a cluster: --key FILE --no-cluster"
	cluster, err := client.Connect(options)
	if err != nil {
		return nil, err
	}
	return s.apiServersBehind(cluster, mode), nil
}

// apiServersBehind returns nil for a nil cluster.
func (s *Setup) apiServersBehind(cluster *client.Client, mode mode) *apiserver.Source {
	if cluster == nil {
		return nil
	}
	return &apiserver.Source{Client: cluster, Replicas: s.config.APIServers, ProbeTimeout: mode.probeTimeout}
}

func clientOf(servers *apiserver.Source) *client.Client {
	if servers == nil {
		return nil
	}
	return servers.Client
}

// sources takes nil for no cluster.
func (s *Setup) sources(servers *apiserver.Source) source.Sources {
	c := s.config
	sources := source.Sources{ClusterName: c.ClusterName, TokenAccount: c.CanaryServiceAccount}
	if servers != nil {
		sources.Cluster = servers
	}
	if s.member != nil {
		sources.Files = s.member.KeyFiles
		return sources
	}
	for _, path := range c.KeyFiles {
		sources.Files = append(sources.Files, keyfile.New(path))
	}
	sources.NodeFile = s.node.KeyFile
	sources.IsNodesCluster = s.node.Kubeconfig != "" && s.node.Kubeconfig == c.Kubeconfig && c.Context == ""
	return sources
}

// Cluster returns a client for a person's command, or nil with --no-cluster.
func (s *Setup) Cluster() (*client.Client, error) {
	servers, err := s.apiServers(!s.config.NoCluster, attended)
	return clientOf(servers), err
}

// namesCluster reports whether the settings choose a cluster, rather than leave that to kubectl's current context.
func (s *Setup) namesCluster() bool {
	return s.config.Kubeconfig != "" || s.config.Context != "" || s.config.Server != ""
}

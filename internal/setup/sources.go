package setup

import (
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/bounded"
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
	isDaemon           bool
	// serves is whether this process answers requests for the documents.
	serves bool
}

var (
	// interactive waits as long as any call may, because nothing retries it. A person's sign-in is not part of a call.
	interactive = mode{timeout: bounded.CallTimeout, probeTimeout: 3 * time.Second}
	// background has short timeouts, so that a slow cluster does not delay the keys from files. The caller retries.
	background = mode{timeout: 5 * time.Second, probeTimeout: 1500 * time.Millisecond, waitsForKubeconfig: true}
)

// apiServers returns the cluster as a key source, or nil if it is not wanted.
// For a fleet's member it ignores isWanted, and returns nil only if the Cluster is gone.
func (s *Setup) apiServers(isWanted bool, mode mode) (*apiserver.Source, error) {
	switch {
	case s.isWholeFleet():
		return nil, errNoMember
	case s.member != nil && s.member.Workload != nil:
		return &apiserver.Source{Client: s.member.Workload, ProbeTimeout: background.probeTimeout}, nil
	case s.member != nil || !isWanted:
		return nil, nil
	}
	options := s.config.ClusterOptions(mode.timeout)
	options.WaitForKubeconfig = mode.waitsForKubeconfig || s.isDistroApplied
	options.NoClusterHint = ", or work without a cluster: --key FILE --no-cluster"
	cluster, err := s.Connect(options)
	if err != nil {
		return nil, err
	}
	return s.apiServersOf(cluster, mode), nil
}

// apiServersOf returns nil for a nil cluster.
func (s *Setup) apiServersOf(cluster *client.Client, mode mode) *apiserver.Source {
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

// sources returns the key files and the cluster. servers is nil without a cluster.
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
	sources.NodeFile = s.distroFiles.KeyFile
	sources.IsNodesCluster = s.distroFiles.Kubeconfig != "" && s.distroFiles.Kubeconfig == c.Kubeconfig && c.Context == ""
	return sources
}

// namesCluster reports whether the settings choose a cluster, and do not leave that to kubectl's current context.
func (s *Setup) namesCluster() bool {
	return s.config.Kubeconfig != "" || s.config.Context != "" || s.config.Server != ""
}

// connectWithHint returns a client for an interactive command. If no cluster is configured, the error ends with hint.
func (s *Setup) connectWithHint(hint string) (*client.Client, error) {
	options := s.config.ClusterOptions(interactive.timeout)
	options.NoClusterHint = hint
	return s.Connect(options)
}

// Connect returns a client of the cluster that a command works on. For a fleet's member that is the one of its kubeconfig Secret,
// whatever options say, because those lead to the management cluster.
func (s *Setup) Connect(options client.Options) (*client.Client, error) {
	switch {
	case s.member == nil:
		return client.Connect(options)
	case s.member.Workload == nil:
		return nil, fmt.Errorf("there is no Cluster %s; check --member and --context", s.member.Name)
	}
	return s.member.Workload, nil
}

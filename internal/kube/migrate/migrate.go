// Package migrate finds the next safe step in moving a cluster's API servers to a new issuer,
// and writes that step as configuration for the cluster's installer. It changes nothing.
//
// Replacing the issuer at once would invalidate every pod's token, so a migration takes two rolling restarts ("rolls").
// After the first, every API server accepts the new issuer. After the second, each also signs with it, and still accepts the old one.
//
// Start with [Migration.Next]. It collects evidence (probe.go), chooses the step (next_step.go) and the flags (flags.go),
// and translates the flags for the installer (change*.go).
package migrate

import (
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/issuer"
)

// Options hold the user's settings for a migration.
type Options struct {
	// Issuer is the URL of the new issuer.
	Issuer string
	// Installer is "" if it is to be recognised from the cluster.
	Installer distro.Name
	// OldIssuers must stay accepted, even if no server shows them.
	OldIssuers   []string
	AWSAudiences []string
	// ServersNamed is whether the user listed the API servers. Otherwise they come from the cluster's EndpointSlice.
	ServersNamed bool
	// AssumeRolled is the user's assurance that the servers which irsad cannot reach accept the new issuer.
	AssumeRolled bool
	// HasClass is whether the cluster is known to have a ClusterClass, which only the management cluster shows.
	HasClass bool
}

// A Migration holds the settings and the clients that Next needs.
type Migration struct {
	Options
	// Cluster is nil for a cluster that does not exist yet.
	Cluster *client.Client
	// Servers asks the API servers of Cluster one by one.
	Servers *apiserver.Source
	// Account is the ServiceAccount for which each server is asked to sign a token.
	Account kube.ObjectName
	// Fetch reads the new issuer's documents as STS would.
	Fetch func(context.Context) (issuer.Published, error)
	// IsInstallerFromSettings is whether Installer comes from the setting, which names only a node's files, and not from the flag.
	IsInstallerFromSettings bool
	// IsDestroyed reports whether the issuer's ledger has the mark of `irsad destroy`.
	IsDestroyed func(context.Context) bool
	// Kubectl is the prefix of printed kubectl commands. It ends in a space.
	Kubectl string
}

// Next asks every API server and the issuer, and returns what to do next. It keeps no state between calls.
func (m Migration) Next(ctx context.Context) (Guide, error) {
	if m.Cluster == nil {
		return m.guideForNewCluster()
	}
	signs, err := m.Cluster.ClusterInfo(ctx)
	if err != nil {
		return Guide{}, err
	}
	if m.IsInstallerFromSettings {
		m.Installer = signs.Refine(m.Installer)
	}
	installer := signs.Recognise(m.Installer)
	m.Installer = installer.Name
	e, err := m.collectEvidence(ctx, signs)
	if err != nil {
		return Guide{}, err
	}
	guide, err := e.guide(m.Kubectl)
	if err != nil {
		return guide, err
	}
	if installer.Doubt != "" && guide.Change != nil {
		guide.Warnings = append(guide.Warnings, installer.Doubt)
	}
	m.addWorkloads(ctx, e, &guide)
	return guide, nil
}

func (m Migration) guideForNewCluster() (Guide, error) {
	switch {
	case m.Installer == "":
		return Guide{}, fmt.Errorf("with no cluster, migrate prints the settings for a new one, and must know its installer; "+
			"pass --distro with one of %s", distro.Installers())
	case m.Installer == distro.Managed:
		return Guide{}, errors.New("--distro managed: the cloud provider chooses the issuer; create the cluster, and then run `irsad init`")
	case len(m.OldIssuers) > 0:
		return Guide{}, errors.New("--old-issuer requires a running cluster, because irsad must also see its audiences; pass --kubeconfig")
	}
	writer := changeWriter{installer: m.Installer, newIssuer: m.Issuer, isNewCluster: true}
	change, err := writer.write(Flags{Issuers: []string{m.Issuer}})
	return Guide{Step: Create, IssuerURL: m.Issuer, Installer: m.Installer, Change: change}, err
}

// collectEvidence fails only if no API server answers.
func (m Migration) collectEvidence(ctx context.Context, cluster distro.ClusterInfo) (evidence, error) {
	e := evidence{Options: m.Options, cluster: cluster}
	e.mirrorPods, _ = m.Cluster.ServerPods(ctx) // The pods are optional, and Guide.Unchecked says so if there are none.

	candidates := []string{m.Issuer}
	for _, pod := range e.mirrorPods {
		candidates = append(candidates, pod.Issuers...)
	}
	survey := m.Servers.Survey(ctx)
	e.servers = probeServers(ctx, survey, m.Account, lists.Union(candidates, m.OldIssuers, defaultIssuers))
	e.samplingReason = survey.NoReplicasReason
	if len(e.answered()) == 0 {
		return e, e.servers[0].err
	}

	published, err := m.Fetch(ctx)
	e.published = published.Keys
	e.fetchErr = err
	e.isDestroyed = len(e.unpublishedReasons()) > 0 && m.IsDestroyed(ctx)
	return e, nil
}

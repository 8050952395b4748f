package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/issuer"
)

// Options are what the user has said.
type Options struct {
	Issuer string
	// Installer is "" to have it recognised.
	Installer distro.Name
	// OldIssuers must be accepted, though no server may show them.
	OldIssuers   []string
	AWSAudiences []string
	// ServersNamed is whether the user listed the servers, rather than the cluster.
	ServersNamed bool
	// AssumeRolled is the user's word that servers out of irsad's reach accept the issuer.
	AssumeRolled bool
}

// A Migration is all that Next needs.
type Migration struct {
	Options
	// Cluster is nil for one that does not exist yet.
	Cluster *client.Client
	// Servers asks the API servers of Cluster one by one.
	Servers *apiserver.Source
	// Account is the ServiceAccount that the servers sign a token for.
	Account kube.ObjectName
	Fetch   func(context.Context) (issuer.Published, error)
	// Kubectl begins a printed command, and ends in a space.
	Kubectl string
}

// A Guide is where a migration stands, and what to do next.
type Guide struct {
	Step      Step        `json:"step"`
	IssuerURL string      `json:"issuer_url"`
	Installer distro.Name `json:"distro"`
	Servers   []Server    `json:"servers,omitempty"`
	// Unsafe says which tokens the servers refuse at this moment.
	Unsafe    []string   `json:"unsafe,omitempty"`
	Pending   []string   `json:"pending,omitempty"`
	Change    *Change    `json:"change,omitempty"`
	WayBack   *Change    `json:"way_back,omitempty"`
	Consumers []Consumer `json:"consumers,omitempty"`
	// Restarts are commands for the workloads that may hold a token for AWS from the old issuer.
	Restarts  []string `json:"restarts,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// A Server is one that answered, with the flags that it was seen to act on.
type Server struct {
	Name string `json:"name"`
	Flags
}

// Err is not nil while tokens are being refused.
func (g Guide) Err() error {
	if len(g.Unsafe) > 0 {
		return errors.New("unsafe: " + g.Unsafe[0])
	}
	return nil
}

// Next looks at every server and at the issuer. It stores nothing, anywhere.
func (m Migration) Next(ctx context.Context) (Guide, error) {
	if m.Cluster == nil {
		return m.forNewCluster()
	}
	signs, err := m.Cluster.Signs(ctx)
	if err != nil {
		return Guide{}, err
	}
	m.Installer = cmp.Or(m.Installer, signs.Recognise())
	e, err := m.gather(ctx)
	if err != nil {
		return Guide{}, err
	}
	guide, err := e.guide(signs, m.Kubectl)
	if err == nil {
		m.addWorkloads(ctx, e, &guide)
	}
	return guide, err
}

func (m Migration) forNewCluster() (Guide, error) {
	switch m.Installer {
	case "":
		return Guide{}, fmt.Errorf("with no cluster, migrate prints the settings for a new one, and needs its installer; pass --distro with one of %s", distro.Installers())
	case distro.Managed:
		return Guide{}, errors.New("--distro managed: the provider chooses the issuer; create the cluster, and then run `irsad init`")
	}
	if len(m.OldIssuers) > 0 {
		return Guide{}, errors.New("--old-issuer is for a running cluster, whose audiences irsad must see too; pass --kubeconfig")
	}
	change, err := target{installer: m.Installer, ours: m.Issuer, isNew: true}.change(Flags{Issuers: []string{m.Issuer}})
	return Guide{Step: Create, IssuerURL: m.Issuer, Installer: m.Installer, Change: change}, err
}

func (m Migration) gather(ctx context.Context) (evidence, error) {
	e := evidence{Options: m.Options}
	e.Pods, _ = m.Cluster.ServerPods(ctx) // the guide says if there are none to go by
	e.ControlPlaneNodes = m.Cluster.CountControlPlaneNodes(ctx)
	guesses := []string{m.Issuer}
	for _, pod := range e.Pods {
		guesses = append(guesses, pod.Issuers...)
	}
	survey := m.Servers.Survey(ctx)
	e.Servers, e.Sampled = probeServers(ctx, survey, m.Account, lists.Union(guesses, m.OldIssuers, usualIssuers)), survey.NoReplicasReason
	if len(e.answered()) == 0 {
		return e, e.Servers[0].Err
	}
	published, err := m.Fetch(ctx)
	e.Published, e.FetchErr = published.Keys, err
	return e, nil
}

// guide is pure.
func (e evidence) guide(signs distro.Signs, kubectl string) (Guide, error) {
	if err := e.checkPossible(signs); err != nil {
		return Guide{}, err
	}
	at := e.locate()
	t := target{installer: e.Installer, ours: e.Issuer, argsAreMap: signs.Before(31), argsAreList: signs.Since(37), kubectl: kubectl}
	change, err := t.change(at.flags)
	back, backErr := t.change(at.back)
	return Guide{
		Step: at.step, IssuerURL: e.Issuer, Installer: e.Installer, Servers: e.describeServers(), Unsafe: e.unsafe(),
		Pending: at.pending, Change: change, WayBack: back, Unchecked: e.unchecked(), Warnings: e.warnings(at.step),
	}, cmp.Or(err, backErr)
}

func (e evidence) checkPossible(signs distro.Signs) error {
	i := slices.IndexFunc(e.answered(), func(s serverState) bool { return s.Fresh.Issuer != e.Issuer })
	own := slices.IndexFunc(e.AWSAudiences, func(audience string) bool {
		return slices.Contains(lists.Union(e.oldIssuers(), ownAudiences[e.Installer]), audience)
	})
	switch {
	case own >= 0:
		return fmt.Errorf("--audience %s is the cluster's own, so a token for AWS would log in to it; use another, such as %s", e.AWSAudiences[own], awsAudience)
	case i < 0:
		return nil
	case e.Installer == distro.Managed:
		return fmt.Errorf("a provider runs this control plane, so its issuer %.300q cannot be changed; run `irsad init`, which registers it if it is public. If you do set its flags, name the installer with --distro", e.answered()[i].Fresh.Issuer)
	case signs.Before(22):
		return fmt.Errorf("the API server is of %.40q and takes only one issuer, so a change would void every token; upgrade to 1.22 or later first", signs.Version)
	}
	return nil
}

func (e evidence) describeServers() (servers []Server) {
	for _, s := range e.answered() {
		server := Server{e.name(s), Flags{s.Accepts, s.Fresh.Audiences}}
		if !slices.ContainsFunc(servers, func(other Server) bool { return other.Name == server.Name && slices.Equal(other.args(), server.args()) }) {
			servers = append(servers, server)
		}
	}
	return servers
}

func (m Migration) addWorkloads(ctx context.Context, e evidence, guide *Guide) {
	projections, err := m.Cluster.Projections(ctx)
	guide.Consumers = consumers(projections, lists.Union(e.awsAudiences(), e.audiences()))
	if len(e.oldIssuers()) > 0 && slices.ContainsFunc(projections, func(p client.Projection) bool { return slices.Contains(e.awsAudiences(), p.Audience) }) {
		guide.Warnings = append(guide.Warnings, "pods hold tokens for AWS already. Their roles refuse the new issuer's until each trusts its IAM provider too; "+
			"see to that before the second roll, as with `irsad role create ARN --adopt`. `irsad audit` shows which provider each role trusts")
	}
	if err == nil && guide.Step == Done && len(e.oldIssuers()) > 0 {
		var restarts []string
		restarts, err = m.Cluster.Restarts(ctx, "", func(pod *corev1.Pod) bool { return holdsTokenFor(pod, e.awsAudiences()) })
		for _, args := range restarts {
			guide.Restarts = append(guide.Restarts, m.Kubectl+args)
		}
	}
	if err != nil {
		guide.Unchecked = append(guide.Unchecked, "which pods hold tokens for others: "+err.Error())
	}
}

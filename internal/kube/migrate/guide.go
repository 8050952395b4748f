package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
)

// The minor versions of Kubernetes at which something changed that a migration depends on.
const (
	firstWithSeveralIssuers = 22
	firstWithKubeadmV1beta4 = 31
	firstWithKindV1beta4    = 36
)

// firstTalosWithDocuments is the minor version of Talos that has KubeServiceAccountConfig, and rejects cluster.apiServer beside it.
const firstTalosWithDocuments = 14

// A Guide says where a migration stands, and what to do next.
type Guide struct {
	Step      Step        `json:"step"`
	IssuerURL string      `json:"issuer_url"`
	Installer distro.Name `json:"distro"`
	Servers   []Server    `json:"servers,omitempty"`
	// IsDestroyed is whether `irsad destroy` has ended the issuer. The step is then Done.
	IsDestroyed bool `json:"destroyed,omitempty"`
	// HasFinishedBothRolls is whether every server signs with the issuer.
	HasFinishedBothRolls bool `json:"-"`
	// Unsafe says which tokens the servers refuse at this moment.
	Unsafe []string `json:"unsafe,omitempty"`
	// Pending says what keeps Step from being done.
	Pending []string `json:"pending,omitempty"`
	// Change takes the step, and Rollback undoes it. Either is nil if there is nothing to configure.
	Change    *Change    `json:"change,omitempty"`
	Rollback  *Change    `json:"way_back,omitempty"`
	Consumers []Consumer `json:"consumers,omitempty"`
	// Restarts are the commands that restart the workloads which may hold a token for AWS from the old issuer.
	Restarts []string `json:"restarts,omitempty"`
	// Unchecked lists what irsad could not check.
	Unchecked []string `json:"unchecked,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// A Server is an API server that answered, with the flags that its behaviour shows.
type Server struct {
	Name string `json:"name"`
	Flags
}

// Err returns an error while some server refuses tokens that are in use.
func (g Guide) Err() error {
	if len(g.Unsafe) > 0 {
		return errors.New("unsafe: " + g.Unsafe[0])
	}
	return nil
}

// guide returns all of the Guide but the parts about workloads.
func (e evidence) guide(kubectl string) (Guide, error) {
	if err := e.checkCanMigrate(); err != nil {
		return Guide{}, err
	}
	next := e.nextStep()
	writer := changeWriter{
		installer: e.Installer,
		newIssuer: e.Issuer,
		cluster:   e.cluster,
		kubectl:   kubectl,
		hasClass:  e.HasClass,
	}
	change, changeErr := writer.write(next.flags)
	rollback, rollbackErr := writer.write(next.rollback)
	guide := Guide{
		Step:      next.step,
		IssuerURL: e.Issuer,
		Installer: e.Installer,
		Servers:   e.describeServers(),
		Unsafe:    e.refusals(),
		Pending:   next.pending,
		Change:    change,
		Rollback:  rollback,
		Unchecked: e.unchecked(),
		Warnings:  e.warnings(next.step),

		IsDestroyed:          e.isDestroyed,
		HasFinishedBothRolls: e.hasFinishedBothRolls(),
	}
	return guide, cmp.Or(changeErr, rollbackErr)
}

func (e evidence) checkCanMigrate() error {
	for _, server := range e.answered() {
		if advice := kube.ExplainJoinedIssuers(server.token.Issuer); advice != "" {
			return fmt.Errorf("%s signs as %.300q, which has a comma: %s", e.nameOf(server), server.token.Issuer, advice)
		}
	}
	clusterAudiences := lists.Union(e.oldIssuers(), installerAudiences[e.Installer])
	for _, audience := range e.AWSAudiences {
		if slices.Contains(clusterAudiences, audience) {
			return fmt.Errorf("--audience %s is the cluster's own, so a token for AWS could log in to the cluster; use another, such as %s",
				audience, awsAudience)
		}
	}
	servers := e.answered()
	i := slices.IndexFunc(servers, e.signsWithOld)
	switch {
	case i < 0:
		return nil
	case e.Installer == distro.Managed:
		return fmt.Errorf("a cloud provider runs this control plane, so its issuer %.300q cannot be changed; "+
			"run `irsad init`, which registers that issuer if it is public. If you can set the API server's flags, name the installer with --distro",
			servers[i].token.Issuer)
	case e.cluster.Before(firstWithSeveralIssuers):
		return fmt.Errorf("the API server has version %.40q and accepts only one issuer, so a change would invalidate every token; "+
			"upgrade to 1.22 or later first", e.cluster.Version)
	}
	return nil
}

// describeServers lists several samples of one address only once, unless they differ.
func (e evidence) describeServers() (servers []Server) {
	for _, state := range e.answered() {
		server := Server{Name: e.nameOf(state), Flags: Flags{Issuers: state.acceptedIssuers, Audiences: state.token.Audiences}}
		isSame := func(other Server) bool { return other.Name == server.Name && slices.Equal(other.args(), server.args()) }
		if !slices.ContainsFunc(servers, isSame) {
			servers = append(servers, server)
		}
	}
	return servers
}

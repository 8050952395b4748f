// Package fleet gives each of Cluster API's Clusters an issuer of its own, from one process in the management cluster.
//
// [Fleet] turns a Cluster into the settings of one issuer, whose pass is then the same as any other's. [Controller] is the
// daemon's part: it watches the Clusters, and member.go says what happens to each. command.go is for a person's commands.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/trust/awsiam"
	"github.com/irsad/irsad/keys"
)

// A Fleet is what all members share. It is safe for concurrent use.
type Fleet struct {
	*capi.Management

	setup       *setup.Setup
	config      config.Fleet
	sessions    sessions
	rosterLocks rosterLocks
	providerCounter      iam.ProviderCounter
}

// Open makes no call. Discover comes next.
func Open(s *setup.Setup) (*Fleet, error) {
	cluster, err := s.ForFleet()
	c := s.Config().Fleet
	return &Fleet{Management: &capi.Management{Client: cluster, ProviderNamespace: c.ProviderNamespace}, setup: s, config: c}, err
}

// ErrExcluded means that a Cluster has the label, but is in a namespace that gets no issuers.
var ErrExcluded = errors.New("gets no issuer")

// CheckNamespace fails for one that gets no issuers.
func (f *Fleet) CheckNamespace(ctx context.Context, namespace string) error {
	if namespace == f.setup.StateNamespace() {
		return fmt.Errorf("the namespace %s %w, as it holds every member's ledger; move the Cluster, or --state", namespace, ErrExcluded)
	}
	selector, err := labels.Parse(f.config.NamespaceSelector)
	if err != nil || selector.Empty() {
		return err
	}
	has, err := f.NamespaceLabels(ctx, namespace)
	if err == nil && !selector.Matches(labels.Set(has)) {
		return fmt.Errorf("the namespace %s %w, as it does not match --namespace-selector %q; have it labelled", namespace, ErrExcluded, f.config.NamespaceSelector)
	}
	return err
}

// workloadOptions wait little, since one process asks many clusters.
var workloadOptions = client.Options{Timeout: 5 * time.Second}

// settingsOf reads a Cluster's signing key, kubeconfig and AWS identity. The client for that cluster lasts as long as ctx.
func (f *Fleet) settingsOf(ctx context.Context, cluster *capi.Cluster) (*setup.Setup, error) {
	key, err := f.SigningKey(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	m := f.bareMember(cluster)
	m.Workload, err = f.WorkloadClient(ctx, cluster.Name, workloadOptions)
	if err != nil {
		return nil, err
	}
	// Only kubeadm's providers create the Secret with the key. With others, the API server is the one source.
	if !errors.Is(key.Err, fs.ErrNotExist) || m.Workload.Place().Server == "" {
		m.KeyFiles = []source.File{{Name: key.Source, Read: func() (keys.Set, error) { return key.Keys, key.Err }}}
	}

	placement, err := f.Placement(ctx, cluster)
	if err == nil {
		m.Providers.Identity = placement.Identity
		m.Bucket = placement.Bucket
		m.Region = placement.Region
		m.AWS, err = f.awsSession(ctx, placement, cluster.Name.Namespace)
	}
	switch {
	case err != nil && f.config.ClusterBuckets:
		return nil, err
	case err != nil: // An identity that does not work holds up the provider, but not the keys.
		m.AWS = f.setup.AWS().WithError(err)
	}
	return f.setup.ForMember(ctx, m)
}

// bareMember has no source of keys and no AWS identity yet.
func (f *Fleet) bareMember(cluster *capi.Cluster) setup.Member {
	name := cluster.Name
	return setup.Member{
		Name: name, AWS: f.setup.AWS(),
		Pass: reconcile.Member{
			UID:       cluster.UID,
			CheckRoom: func(ctx context.Context) error { return f.checkRoom(ctx, name) },
			Reserve:   func(ctx context.Context) error { return f.reserve(ctx, name) },
			Release:   func(ctx context.Context) error { return f.release(ctx, name) },
		},
		Providers: awsiam.Member{HasCluster: cluster.UID != "", Reach: f.reach, Counter: &f.providerCounter, ProviderQuota: f.config.ProviderQuota},
	}
}

// readOnlyParts are good for reading and serving a member's ledger and documents, and for nothing else. It makes no call.
func (f *Fleet) readOnlyParts(ctx context.Context, name kube.ObjectName) (*setup.Parts, error) {
	s, err := f.setup.ForMember(ctx, f.bareMember(&capi.Cluster{Name: name}))
	if err != nil {
		return nil, err
	}
	return s.ForServingMember()
}

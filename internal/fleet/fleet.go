// Package fleet turns each of Cluster API's Clusters into the settings of one issuer.
// The pass is the same as for any other; internal/daemon has the queue.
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
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/keys"
)

// A Fleet is what all members share. It is safe for concurrent use.
type Fleet struct {
	*capi.Management

	setup    *setup.Setup
	config   config.Fleet
	sessions sessions
	rosters  rosters
	census   iam.Census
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

// workloadOptions wait little, since one process asks many.
var workloadOptions = client.Options{Timeout: 5 * time.Second, ProbeTimeout: 1500 * time.Millisecond}

// Member reads a Cluster's key, kubeconfig and identity. Its client for that cluster lasts as long as ctx.
func (f *Fleet) Member(ctx context.Context, c *capi.Cluster) (*setup.Setup, error) {
	key, err := f.SigningKey(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	m := f.member(c)
	if m.Workload, err = f.Workload(ctx, c.Name, workloadOptions); err != nil {
		return nil, err
	}
	// Only kubeadm's providers make that Secret. With others, the API server is the one source.
	if !errors.Is(key.Fault, fs.ErrNotExist) || m.Workload.Place().Server == "" {
		m.KeySource, m.Keys = key.Source, func() (keys.Set, error) { return key.Keys, key.Fault }
	}
	placement, err := f.Placement(ctx, c)
	if err == nil {
		m.Identity, m.Bucket, m.Region = placement.Identity, placement.Bucket, placement.Region
		m.AWS, err = f.awsSession(ctx, placement, c.Name.Namespace)
	}
	switch {
	case err != nil && f.config.ClusterBuckets:
		return nil, err
	case err != nil: // that holds up its provider, and not its keys
		m.AWS = f.setup.AWS().Refusing(err)
	}
	return f.setup.ForMember(ctx, m)
}

// member has no source and no identity yet.
func (f *Fleet) member(c *capi.Cluster) setup.Member {
	return setup.Member{Name: c.Name, AWS: f.setup.AWS(), Member: reconcile.Member{
		UID: c.UID, Reach: f.reach, Census: &f.census, ProviderQuota: f.config.ProviderQuota,
		Strike: func(ctx context.Context) error { return f.strike(ctx, c.Name) },
		Enrol:  func(ctx context.Context, take bool) error { return f.enrol(ctx, c.Name, take) },
	}}
}

// Served returns a Reconciler that is good for a member's ledger and documents alone. It makes no call.
func (f *Fleet) Served(ctx context.Context, name kube.ObjectName) (*reconcile.Reconciler, error) {
	s, err := f.setup.ForMember(ctx, f.member(&capi.Cluster{Name: name}))
	if err != nil {
		return nil, err
	}
	return s.ForDaemon()
}

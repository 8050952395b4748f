// Package fleet gives each of Cluster API's Clusters an issuer of its own, from one process in the management cluster.
//
// [Fleet] turns a Cluster into the settings of one issuer, whose pass is then the same as any other's. [Controller] is the
// daemon's part: it watches the Clusters, and member.go says what happens to each. command.go is for commands such as `irsad apply`.
// A member is one Cluster with its issuer. queue.go limits the rate of passes, and roster.go the number of issuers in a namespace.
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

	setup           *setup.Setup
	config          config.Fleet
	sessions        sessionCache
	rosterLocks     rosterLocks
	providerCounter iam.ProviderCounter
}

// Open checks the fleet's settings, and makes no network call. Call Discover before reading any Cluster.
func Open(s *setup.Setup) (*Fleet, error) {
	managementClient, err := s.ForFleet()
	if err != nil {
		return nil, err
	}
	settings := s.Config().Fleet
	management := &capi.Management{Client: managementClient, ProviderNamespace: settings.ProviderNamespace}
	return &Fleet{Management: management, setup: s, config: settings}, nil
}

// ErrExcluded means that a Cluster has the label, but is in a namespace that gets no issuers.
var ErrExcluded = errors.New("gets no issuer")

// CheckNamespace fails with ErrExcluded for a namespace that gets no issuers.
func (f *Fleet) CheckNamespace(ctx context.Context, namespace string) error {
	if namespace == f.setup.StateNamespace() {
		return fmt.Errorf("the namespace %s %w, as it holds every member's ledger; "+
			"move the Cluster to another namespace, or name another in --state", namespace, ErrExcluded)
	}
	selector, err := labels.Parse(f.config.NamespaceSelector)
	if err != nil || selector.Empty() {
		return err
	}
	namespaceLabels, err := f.NamespaceLabels(ctx, namespace)
	if err == nil && !selector.Matches(labels.Set(namespaceLabels)) {
		return fmt.Errorf("the namespace %s %w, as it does not match --namespace-selector %q; ask an administrator to label it",
			namespace, ErrExcluded, f.config.NamespaceSelector)
	}
	return err
}

// workloadOptions have a short timeout, because one process calls many clusters.
var workloadOptions = client.Options{Timeout: 5 * time.Second}

// settingsFromCluster reads a Cluster's signing key, kubeconfig and AWS identity. The client for that cluster lasts as long as ctx.
func (f *Fleet) settingsFromCluster(ctx context.Context, cluster *capi.Cluster) (*setup.Setup, error) {
	key, err := f.SigningKey(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	settings := f.baseSettings(cluster)
	settings.Cluster = cluster
	settings.Workload, err = f.WorkloadClient(ctx, cluster.Name, workloadOptions)
	if err != nil {
		return nil, err
	}
	// Only kubeadm's providers create the Secret with the key. With others, the API server is the one source.
	if !errors.Is(key.Err, fs.ErrNotExist) || settings.Workload.Place().Server == "" {
		settings.KeyFiles = []source.File{{Name: key.Source, Read: func() (keys.Set, error) { return key.Keys, key.Err }}}
	}

	placement, err := f.Placement(ctx, cluster)
	if err == nil {
		settings.Providers.Identity = placement.Identity
		settings.Bucket = placement.Bucket
		settings.Region = placement.Region
		settings.AWS, err = f.awsSession(ctx, placement, cluster.Name.Namespace)
	}
	switch {
	case err != nil && f.config.ClusterBuckets:
		return nil, err
	case err != nil: // An identity that does not work holds up the provider, but not the keys.
		settings.AWS = f.setup.AWS().WithError(err)
	}
	return f.setup.ForMember(ctx, settings)
}

// baseSettings returns the part of a member's settings that needs no call. It has no source of keys and no AWS identity.
func (f *Fleet) baseSettings(cluster *capi.Cluster) setup.Member {
	name := cluster.Name
	return setup.Member{
		Name: name, AWS: f.setup.AWS(),
		Pass: reconcile.Member{
			UID:        cluster.UID,
			CheckQuota: func(ctx context.Context) error { return f.checkQuota(ctx, name) },
			Reserve:    func(ctx context.Context) error { return f.reserve(ctx, name) },
			Release:    func(ctx context.Context) error { return f.release(ctx, name) },
		},
		Providers: awsiam.Member{
			HasCluster:    cluster.UID != "",
			AccountOf:     f.accountOfIdentity,
			Counter:       &f.providerCounter,
			ProviderQuota: f.config.ProviderQuota,
		},
	}
}

// readOnlyParts returns parts that can only read and serve a member's ledger and documents. It makes no network call.
func (f *Fleet) readOnlyParts(ctx context.Context, name kube.ObjectName) (*setup.Parts, error) {
	s, err := f.setup.ForMember(ctx, f.baseSettings(&capi.Cluster{Name: name}))
	if err != nil {
		return nil, err
	}
	return s.ForServingMember()
}

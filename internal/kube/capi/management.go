// Package capi reads Cluster API's objects on a management cluster, and writes irsad's annotations and finalizer on its Clusters.
//
// Tenants write most of those objects, so the package never uses their content as a file path, a program to run,
// or the address of anything that irsad sends its own credentials to. Start with [Management].
package capi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

const apiGroup = "cluster.x-k8s.io"

// apiVersions are the versions of Cluster API's objects that irsad can read, most preferred first.
var apiVersions = []string{"v1beta2", "v1beta1"}

// Management is the management cluster. Call Discover before the methods that read or change Clusters. It is safe for concurrent use.
type Management struct {
	Client *client.Client
	// ProviderNamespace is the namespace of Cluster API's AWS provider (CAPA), which holds the Secrets of static identities.
	ProviderNamespace string

	version atomic.Pointer[string]
}

// Discover finds out which version of Clusters the API server serves, and returns the collection of all Clusters.
func (m *Management) Discover(ctx context.Context) (client.Collection, error) {
	served, err := m.Client.Versions(ctx, apiGroup)
	if err != nil {
		return client.Collection{}, err
	}
	for _, version := range apiVersions {
		if slices.Contains(served, version) {
			m.version.Store(&version)
			return m.clusters(), nil
		}
	}
	return client.Collection{}, fmt.Errorf("%s serves no Clusters of %s in v1beta1 or v1beta2; "+
		"--fleet requires Cluster API's management cluster, so check --kubeconfig and --context", m.Client.Place().Server, apiGroup)
}

func (m *Management) groupVersion() string { return apiGroup + "/" + *m.version.Load() }

func (m *Management) clusters() client.Collection {
	return client.Collection{API: "/apis/" + m.groupVersion(), Resource: "clusters"}
}

// Cluster reads one Cluster. It returns nil if there is none of that name.
func (m *Management) Cluster(ctx context.Context, name kube.ObjectName) (*Cluster, error) {
	object, err := client.Read[client.Summary](ctx, m.Client, m.clusters().In(name.Namespace), name.Name)
	if object == nil {
		return nil, err
	}
	return new(ParseCluster(object)), nil
}

// ListEnabled returns the Clusters whose label asks for an issuer, in the API server's order.
func (m *Management) ListEnabled(ctx context.Context) ([]Cluster, error) {
	labelled := m.clusters()
	labelled.Labels = Label + "=" + LabelEnabled
	var clusters []Cluster
	_, err := client.List(ctx, m.Client, labelled, func(object *client.Summary) { clusters = append(clusters, ParseCluster(object)) })
	return clusters, err
}

// NamespaceLabels returns a namespace's labels. They decide what a tenant may use,
// so only the management cluster's administrators should be able to set them.
func (m *Management) NamespaceLabels(ctx context.Context, name string) (map[string]string, error) {
	object, err := client.Read[client.Summary](ctx, m.Client, client.Collection{Resource: "namespaces"}, name)
	if object == nil {
		return nil, errors.Join(err, fmt.Errorf("the namespace %s cannot be read", name))
	}
	return object.Metadata.Labels, nil
}

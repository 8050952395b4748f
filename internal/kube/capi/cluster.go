// Package capi reads and marks Cluster API's objects on a management cluster.
// Tenants write most of them, so nothing here is taken as a path, a program or an address of irsad's own.
package capi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

// The marks on a Cluster.
const (
	Label        = "irsad.dev/issuer"
	LabelEnabled = "enabled"
	Finalizer    = "irsad.dev/issuer"

	group            = "cluster.x-k8s.io"
	ownFinalizer     = "cluster." + group
	pausedAnnotation = group + "/paused"
	moveAnnotation   = "clusterctl." + group + "/delete-for-move"
)

// versions are in the order of preference.
var versions = []string{"v1beta2", "v1beta1"}

// Management is the management cluster. It is safe for concurrent use.
type Management struct {
	Client *client.Client
	// ProviderNamespace is that of the AWS provider, which holds static identities' Secrets.
	ProviderNamespace string

	version atomic.Pointer[string]
}

// Discover finds the version of Clusters that is served, and returns them as a collection.
func (m *Management) Discover(ctx context.Context) (client.Collection, error) {
	served, err := m.Client.Versions(ctx, group)
	if err != nil {
		return client.Collection{}, err
	}
	for _, version := range versions {
		if slices.Contains(served, version) {
			m.version.Store(&version)
			return m.clusters(), nil
		}
	}
	return client.Collection{}, fmt.Errorf("%s serves no Clusters of %s in v1beta1 or v1beta2; --fleet needs Cluster API's management cluster, so check --kubeconfig and --context", m.Client.Place().Server, group)
}

func (m *Management) clusters() client.Collection {
	return client.Collection{API: "/apis/" + group + "/" + *m.version.Load(), Resource: "clusters"}
}

// A Cluster is as much of one as irsad goes by.
type Cluster struct {
	Name kube.ObjectName
	Standing
	// Report is what its annotations say.
	Report       Report
	HasFinalizer bool

	version    string
	finalizers []string
}

// Standing is all whose change calls for a new look at a Cluster.
type Standing struct {
	UID string
	// Paused includes a Cluster that clusterctl is moving away.
	Enabled, Paused bool
	// Deleted is set from the request on, and Dismantled once Cluster API has taken the machines away.
	Deleted, Dismantled bool

	infrastructure reference
	// awaitsInfrastructure is whether a ClusterClass has yet to set that.
	awaitsInfrastructure bool
}

type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Describe reads a Cluster of either version.
func Describe(object *client.Summary) Cluster {
	var spec struct {
		Paused            bool      `json:"paused"`
		InfrastructureRef reference `json:"infrastructureRef"`
		Topology          *struct{} `json:"topology"`
	}
	_ = json.Unmarshal(object.Spec, &spec) // the API server has held it to its schema
	meta := object.Metadata
	_, isPaused := meta.Annotations[pausedAnnotation]
	_, isMoving := meta.Annotations[moveAnnotation]
	isDeleted := meta.DeletionTimestamp != ""
	return Cluster{
		Name: kube.ObjectName{Namespace: meta.Namespace, Name: meta.Name}, Report: reportOf(meta.Annotations), version: meta.ResourceVersion, finalizers: meta.Finalizers,
		HasFinalizer: slices.Contains(meta.Finalizers, Finalizer),
		Standing: Standing{
			UID: string(meta.UID), Enabled: meta.Labels[Label] == LabelEnabled, Paused: spec.Paused || isPaused || isMoving,
			Deleted: isDeleted, Dismantled: isDeleted && !slices.Contains(meta.Finalizers, ownFinalizer),
			infrastructure: spec.InfrastructureRef, awaitsInfrastructure: spec.Topology != nil && spec.InfrastructureRef.Name == "",
		},
	}
}

// Cluster returns nil if there is none of this name.
func (m *Management) Cluster(ctx context.Context, name kube.ObjectName) (*Cluster, error) {
	object, err := client.Read[client.Summary](ctx, m.Client, m.clusters().In(name.Namespace), name.Name)
	if object == nil {
		return nil, err
	}
	return new(Describe(object)), nil
}

// Labelled returns the Clusters that ask for an issuer, in order.
func (m *Management) Labelled(ctx context.Context) (clusters []Cluster, err error) {
	labelled := m.clusters()
	labelled.Labels = Label + "=" + LabelEnabled
	_, err = client.List(ctx, m.Client, labelled, func(object *client.Summary) { clusters = append(clusters, Describe(object)) })
	return clusters, err
}

// NamespaceLabels returns those of a namespace, which only the management cluster's administrators should be able to set.
func (m *Management) NamespaceLabels(ctx context.Context, name string) (map[string]string, error) {
	object, err := client.Read[client.Summary](ctx, m.Client, client.Collection{Resource: "namespaces"}, name)
	if object == nil {
		return nil, errors.Join(err, fmt.Errorf("the namespace %s cannot be read", name))
	}
	return object.Metadata.Labels, nil
}

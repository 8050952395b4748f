package capi

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/irsad/irsad/internal/kube/client"
)

// Annotate writes the report into the Cluster's annotations, unless they have those values already.
func (m *Management) Annotate(ctx context.Context, cluster *Cluster, report Report) error {
	if report == cluster.Report {
		return nil
	}
	return m.patchMetadata(ctx, cluster, metadataPatch{Annotations: report.annotationsPatch()})
}

// AddFinalizer adds irsad's finalizer. It fails if the Cluster has changed since it was read, because the patch replaces all finalizers.
func (m *Management) AddFinalizer(ctx context.Context, cluster *Cluster) error {
	if cluster.HasFinalizer {
		return nil
	}
	finalizers := append(slices.Clip(cluster.finalizers), Finalizer)
	return m.patchMetadata(ctx, cluster, metadataPatch{ResourceVersion: cluster.resourceVersion, Finalizers: finalizers})
}

// RemoveFinalizer removes irsad's finalizer, and writes a last report.
// Like AddFinalizer, it fails if the Cluster has changed since it was read.
func (m *Management) RemoveFinalizer(ctx context.Context, cluster *Cluster, report Report) error {
	// The list must not be nil, or the patch would leave the finalizers as they are.
	others := slices.DeleteFunc(append([]string{}, cluster.finalizers...), func(name string) bool { return name == Finalizer })
	patch := metadataPatch{ResourceVersion: cluster.resourceVersion, Finalizers: others, Annotations: report.annotationsPatch()}
	return m.patchMetadata(ctx, cluster, patch)
}

// RecordEvent creates an Event about the Cluster.
func (m *Management) RecordEvent(ctx context.Context, cluster *Cluster, event client.Event) error {
	subject := corev1.ObjectReference{
		APIVersion: m.groupVersion(),
		Kind:       "Cluster",
		Namespace:  cluster.Name.Namespace,
		Name:       cluster.Name.Name,
		UID:        types.UID(cluster.UID),
	}
	return m.Client.RecordOn(ctx, subject, event, "")
}

// A metadataPatch is the metadata of a JSON merge patch.
type metadataPatch struct {
	// UID and ResourceVersion are preconditions: the API server refuses the patch if the Cluster has other values.
	UID             string             `json:"uid"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Finalizers      []string           `json:"finalizers,omitzero"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

// patchMetadata always sends the UID, so that it never changes a new Cluster that has taken the same name.
func (m *Management) patchMetadata(ctx context.Context, cluster *Cluster, metadata metadataPatch) error {
	metadata.UID = cluster.UID
	patch, err := json.Marshal(struct {
		Metadata metadataPatch `json:"metadata"`
	}{metadata})
	if err != nil {
		return err
	}
	return m.Client.MergePatch(ctx, m.clusters().In(cluster.Name.Namespace), cluster.Name.Name, patch)
}

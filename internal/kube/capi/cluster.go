package capi

import (
	"encoding/json"
	"slices"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

// A Cluster asks for an issuer by having Label with the value LabelEnabled.
const (
	Label        = "irsad.dev/issuer"
	LabelEnabled = "enabled"
)

// A Cluster with a class sets these variables, which irsad's patch to the class reads.
const (
	// RollVariable is accept or sign.
	RollVariable = "irsadIssuer"
	// BaseVariable is the issuer URL without the Cluster's namespace and name.
	BaseVariable = "irsadIssuerBase"
)

// Finalizer keeps a deleted Cluster in place until irsad has destroyed its issuer.
const Finalizer = "irsad.dev/issuer"

// Cluster API sets these on a Cluster.
const (
	clusterAPIFinalizer = "cluster." + apiGroup
	pausedAnnotation    = apiGroup + "/paused"
	moveAnnotation      = "clusterctl." + apiGroup + "/delete-for-move"
)

// A Cluster holds the fields of a Cluster API Cluster that irsad uses.
type Cluster struct {
	Name kube.ObjectName
	WatchedFields
	// Report is what irsad's annotations on the Cluster say.
	Report       Report
	HasFinalizer bool
	// HasClass is whether a ClusterClass decides the control plane's settings. UsesKubeadm is whether that is a KubeadmControlPlane.
	HasClass, UsesKubeadm bool

	resourceVersion string
	finalizers      []string
}

// WatchedFields holds the fields of a Cluster whose change requires a new reconcile. It is comparable,
// so that a watcher can ignore all other updates, including irsad's own annotations.
type WatchedFields struct {
	UID string
	// Enabled is whether the Cluster's label asks for an issuer.
	Enabled bool
	// Paused is also true for a Cluster that clusterctl is moving to another management cluster.
	Paused bool
	// Deleting is whether the Cluster has a deletion timestamp.
	Deleting bool
	// MachinesDeleted is whether Cluster API has also finished deleting the machines, and has removed its finalizer.
	MachinesDeleted bool

	infrastructureRef objectRef
	// awaitsInfrastructure is whether the Cluster has a ClusterClass that has not set infrastructureRef yet.
	awaitsInfrastructure bool
}

// An objectRef leaves out the namespace on purpose, so that a tenant cannot refer to another tenant's object.
type objectRef struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// ParseCluster extracts a Cluster from an object of either API version.
func ParseCluster(object *client.Summary) Cluster {
	var spec struct {
		Paused            bool      `json:"paused"`
		InfrastructureRef objectRef `json:"infrastructureRef"`
		ControlPlaneRef   objectRef `json:"controlPlaneRef"`
		Topology          *struct{} `json:"topology"`
	}
	_ = json.Unmarshal(object.Spec, &spec) // The API server has validated the spec against its schema.
	meta := object.Metadata
	_, isPaused := meta.Annotations[pausedAnnotation]
	_, isMoving := meta.Annotations[moveAnnotation]
	isDeleted := meta.DeletionTimestamp != ""
	return Cluster{
		Name: kube.ObjectName{Namespace: meta.Namespace, Name: meta.Name},
		WatchedFields: WatchedFields{
			UID:                  string(meta.UID),
			Enabled:              meta.Labels[Label] == LabelEnabled,
			Paused:               spec.Paused || isPaused || isMoving,
			Deleting:             isDeleted,
			MachinesDeleted:      isDeleted && !slices.Contains(meta.Finalizers, clusterAPIFinalizer),
			infrastructureRef:    spec.InfrastructureRef,
			awaitsInfrastructure: spec.Topology != nil && spec.InfrastructureRef.Name == "",
		},
		Report:          reportFromAnnotations(meta.Annotations),
		HasFinalizer:    slices.Contains(meta.Finalizers, Finalizer),
		HasClass:        spec.Topology != nil,
		UsesKubeadm:     spec.ControlPlaneRef.Kind == "KubeadmControlPlane",
		resourceVersion: meta.ResourceVersion,
		finalizers:      meta.Finalizers,
	}
}

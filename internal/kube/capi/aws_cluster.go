package capi

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
)

// A Placement says which AWS identity, region and bucket a Cluster uses.
type Placement struct {
	// Identity is OwnIdentity, or KIND/NAME of one of the AWS provider's identity objects.
	Identity string
	// Bucket and Region are "" unless the Cluster has an AWSCluster that sets them.
	Bucket, Region string
}

type awsClusterSpec struct {
	Region      string     `json:"region"`
	IdentityRef *objectRef `json:"identityRef"`
	S3Bucket    struct {
		Name string `json:"name"`
	} `json:"s3Bucket"`
}

// Placement reads the Cluster's AWSCluster, if it has one. Its error wraps kube.ErrNotYet if that has yet to be created.
// It looks only in the Cluster's own namespace, whatever the reference says, so that a tenant cannot use another tenant's AWSCluster.
func (m *Management) Placement(ctx context.Context, cluster *Cluster) (Placement, error) {
	if cluster.awaitsInfrastructure {
		return Placement{}, fmt.Errorf("the infrastructure of the Cluster's class %w", kube.ErrNotYet)
	}
	if cluster.infrastructureRef.Kind != "AWSCluster" {
		return Placement{Identity: OwnIdentity}, nil
	}
	name := kube.ObjectName{Namespace: cluster.Name.Namespace, Name: cluster.infrastructureRef.Name}
	spec, err := readAWSSpec[awsClusterSpec](ctx, m, "awsclusters", name)
	if err != nil {
		return Placement{}, err
	}
	if spec == nil {
		return Placement{}, fmt.Errorf("the AWSCluster %s %w", name, kube.ErrNotYet)
	}
	return Placement{Identity: identityOf(spec.IdentityRef), Bucket: spec.S3Bucket.Name, Region: spec.Region}, nil
}

// readAWSSpec reads the spec of one of the AWS provider's objects. It returns nil if no API version has the object.
func readAWSSpec[Spec any](ctx context.Context, m *Management, resource string, name kube.ObjectName) (*Spec, error) {
	// A tenant has written the name, and it becomes part of a URL path.
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return nil, fmt.Errorf("%.100q is not a valid name for %s", name.Name, resource)
	}
	for _, version := range apiVersions {
		collection := client.Collection{API: "/apis/infrastructure." + apiGroup + "/" + version, Resource: resource, Namespace: name.Namespace}
		object, err := client.Read[struct {
			Spec Spec `json:"spec"`
		}](ctx, m.Client, collection, name.Name)
		if err != nil {
			return nil, err
		}
		if object != nil {
			return &object.Spec, nil
		}
	}
	return nil, nil
}

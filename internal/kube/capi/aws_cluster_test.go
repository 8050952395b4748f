package capi

import (
	"testing"

	"github.com/irsad/irsad/internal/kube/client"
)

func TestPlacementIsInTheClustersOwnNamespace(t *testing.T) {
	m := managementWith(t, map[string]string{
		awsAPI + "namespaces/shop/awsclusters/plain": spec(`"region":"eu-west-1"`),
		awsAPI + "namespaces/shop/awsclusters/own": spec(`"identityRef":{"kind":"AWSClusterRoleIdentity","name":"shop"}`,
			`"s3Bucket":{"name":"nodes"}`),
		awsAPI + "namespaces/bank/awsclusters/banks": spec(`"region":"eu-west-1"`),
	})
	for clusterSpec, want := range map[string]struct {
		placement Placement
		refusal   string
	}{
		`{"infrastructureRef":{"kind":"AWSCluster","name":"plain"}}`: {
			placement: Placement{Identity: OwnIdentity, Region: "eu-west-1"},
		},
		`{"infrastructureRef":{"kind":"AWSCluster","name":"own"}}`: {
			placement: Placement{Identity: roleKind + "/shop", Bucket: "nodes"},
		},
		`{"infrastructureRef":{"kind":"VSphereCluster","name":"own"}}`: {
			placement: Placement{Identity: OwnIdentity},
		},
		`{"infrastructureRef":{"kind":"AWSCluster","namespace":"bank","name":"banks"}}`: {
			refusal: "shop/banks does not exist yet",
		},
		`{"topology":{}}`: {
			refusal: "class does not exist yet",
		},
	} {
		object := client.Summary{Spec: []byte(clusterSpec)}
		object.Metadata.Namespace = "shop"
		placement, err := m.Placement(t.Context(), new(ParseCluster(&object)))
		if !errorMatches(err, want.refusal) || placement != want.placement {
			t.Errorf("%s: got %+v, %v; want %+v", clusterSpec, placement, err, want)
		}
	}
}

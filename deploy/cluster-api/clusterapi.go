// Package clusterapi holds the add-on that `irsad render cluster-api` prints. Go can embed a file only from its own folder or below.
package clusterapi

import _ "embed" // for the add-on

// ResourceSet is clusterresourceset.yaml: a ClusterResourceSet, and the ConfigMap with the webhook's manifests.
//
//go:embed clusterresourceset.yaml
var ResourceSet string

package client

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/distro"
)

// ClusterInfo collects the facts from which package distro detects the cluster's installer.
// It fails only if the cluster does not answer, and leaves out whatever irsad may not read.
func (c *Client) ClusterInfo(ctx context.Context) (distro.ClusterInfo, error) {
	body, err := c.getRaw(ctx, "/version")
	if err != nil {
		return distro.ClusterInfo{}, c.explain(err, "get", "/version")
	}
	var version struct{ GitVersion string }
	_ = json.Unmarshal(body, &version) // The other facts may be enough without a version.
	signs := distro.ClusterInfo{Version: version.GitVersion}

	var groups metav1.APIGroupList
	if body, err := c.getRaw(ctx, "/apis"); err == nil && json.Unmarshal(body, &groups) == nil {
		for _, group := range groups.Groups {
			signs.APIGroups = append(signs.APIGroups, group.Name)
		}
	}
	nodes, err := fetch[page[corev1.Node]](ctx, c, func(client *rest.RESTClient) *rest.Request {
		return client.Get().Resource("nodes").Param("limit", "1")
	})
	if err == nil && len(nodes.Items) > 0 {
		node := nodes.Items[0]
		signs.NodeKeys = slices.AppendSeq(slices.Collect(maps.Keys(node.Labels)), maps.Keys(node.Annotations))
		signs.OSImage = node.Status.NodeInfo.OSImage
		signs.ProviderID = node.Spec.ProviderID
	}
	var kubeadm corev1.ConfigMap
	if found, _ := c.Get(ctx, "configmaps", kube.ObjectName{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, &kubeadm); found {
		signs.KubeadmConfig = kubeadm.Data["ClusterConfiguration"]
	}
	return signs, nil
}

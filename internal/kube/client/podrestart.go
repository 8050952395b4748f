package client

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/shell"
)

// Restarts returns the kubectl arguments that replace each unfinished pod for which needs is true, once for each workload.
// An empty namespace means all namespaces.
func (c *Client) Restarts(ctx context.Context, namespace string, needs func(*corev1.Pod) bool) ([]string, error) {
	commands := map[string]bool{}
	_, err := List(ctx, c, Collection{Resource: "pods", Namespace: namespace, Fields: Unfinished}, func(pod *corev1.Pod) {
		if pod.DeletionTimestamp == nil && needs(pod) {
			commands[Restart(pod)] = true
		}
	})
	return slices.Sorted(maps.Keys(commands)), err
}

// Restart returns the kubectl arguments that replace a pod. It derives a Deployment's name from its ReplicaSet's, to save a call.
func Restart(pod *corev1.Pod) string {
	namespace := "-n " + shell.Quote(pod.Namespace)
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return namespace + " delete pod " + shell.Quote(pod.Name) + "  # no controller: create it again yourself"
	}
	deployment, hasTemplateHash := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"])
	switch {
	case owner.APIVersion == "apps/v1" && owner.Kind == "ReplicaSet" && hasTemplateHash:
		return namespace + " rollout restart " + shell.Quote("deployment/"+deployment)
	case owner.APIVersion == "apps/v1" && (owner.Kind == "StatefulSet" || owner.Kind == "DaemonSet"):
		return namespace + " rollout restart " + shell.Quote(strings.ToLower(owner.Kind)+"/"+owner.Name)
	}
	return namespace + " delete pod " + shell.Quote(pod.Name)
}

package migrate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/kube/client"
)

// A Consumer is someone other than the cluster and AWS who is sent tokens, and may pin their issuer.
type Consumer struct {
	Audience string   `json:"audience"`
	Pods     []string `json:"pods"`
}

func consumers(projections []client.Projection, known []string) (found []Consumer) {
	pods := map[string][]string{}
	for _, p := range projections {
		if p.Audience != "" && !slices.Contains(known, p.Audience) {
			pods[p.Audience] = append(pods[p.Audience], p.Pod.String())
		}
	}
	for _, audience := range slices.Sorted(maps.Keys(pods)) {
		found = append(found, Consumer{audience, slices.Compact(slices.Sorted(slices.Values(pods[audience])))})
	}
	return found
}

func holdsTokenFor(pod *corev1.Pod, audiences []string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
			return source.ServiceAccountToken != nil && slices.Contains(audiences, source.ServiceAccountToken.Audience)
		})
	})
}

package client

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// A Projection is a projected ServiceAccount token, which the kubelet keeps fresh in a pod.
type Projection struct {
	Pod     kube.ObjectName
	Created time.Time
	// Audience is "" if the token is for the API server itself.
	Audience string
	Lifetime time.Duration
}

// Projections lists the projected tokens of all pods that have not ended.
func (c *Client) Projections(ctx context.Context) (found []Projection, err error) {
	_, err = List(ctx, c, Collection{Resource: "pods", Fields: Unfinished}, func(pod *corev1.Pod) {
		found = append(found, projectionsOf(pod)...)
	})
	return found, err
}

func projectionsOf(pod *corev1.Pod) (found []Projection) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if projected := source.ServiceAccountToken; projected != nil && projected.ExpirationSeconds != nil {
				found = append(found, Projection{
					Pod:      kube.ObjectName{Namespace: pod.Namespace, Name: pod.Name},
					Created:  pod.CreationTimestamp.Time,
					Audience: projected.Audience,
					Lifetime: time.Duration(*projected.ExpirationSeconds) * time.Second,
				})
			}
		}
	}
	return found
}

// TokenSecrets lists the legacy token Secrets that were signed by one of signers. Their tokens never expire.
func (c *Client) TokenSecrets(ctx context.Context, signers keys.Set) (found []kube.ObjectName, err error) {
	legacy := Collection{Resource: "secrets", Fields: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	_, err = List(ctx, c, legacy, func(secret *corev1.Secret) {
		parsed, err := token.Parse(string(secret.Data[corev1.ServiceAccountTokenKey]))
		if err == nil && parsed.IsSignedByAny(signers) {
			found = append(found, kube.ObjectName{Namespace: secret.Namespace, Name: secret.Name})
		}
	})
	return found, err
}

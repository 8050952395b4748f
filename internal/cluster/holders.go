package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

const pageSize = "250"

// A Projection is a token that the kubelet keeps in a pod.
type Projection struct {
	Pod     ObjectName
	Created time.Time
	// Audience is "" for the API server's own.
	Audience string
	Lifetime time.Duration
}

// Projections lists those of all pods that have not ended.
func (c *Client) Projections(ctx context.Context) (found []Projection, err error) {
	for next, more := "", true; more; more = next != "" {
		var page corev1.PodList
		if err := c.list(ctx, "pods", "status.phase!=Succeeded,status.phase!=Failed", next, &page); err != nil {
			return nil, err
		}
		for i := range page.Items {
			found = append(found, projectionsOf(&page.Items[i])...)
		}
		next = page.Continue
	}
	return found, nil
}

func projectionsOf(pod *corev1.Pod) (found []Projection) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if t := source.ServiceAccountToken; t != nil && t.ExpirationSeconds != nil {
				found = append(found, Projection{
					Pod: ObjectName{pod.Namespace, pod.Name}, Created: pod.CreationTimestamp.Time,
					Audience: t.Audience, Lifetime: time.Duration(*t.ExpirationSeconds) * time.Second,
				})
			}
		}
	}
	return found
}

// TokenSecrets lists the legacy Secrets whose token, which never expires, one of signers has signed.
func (c *Client) TokenSecrets(ctx context.Context, signers keys.Set) (found []ObjectName, err error) {
	for next, more := "", true; more; more = next != "" {
		var page corev1.SecretList
		if err := c.list(ctx, "secrets", "type="+string(corev1.SecretTypeServiceAccountToken), next, &page); err != nil {
			return nil, err
		}
		for _, secret := range page.Items {
			if t, err := token.Parse(string(secret.Data[corev1.ServiceAccountTokenKey])); err == nil && t.IsSignedByAny(signers) {
				found = append(found, ObjectName{secret.Namespace, secret.Name})
			}
		}
		next = page.Continue
	}
	return found, nil
}

func (c *Client) list(ctx context.Context, resource, fields, next string, into runtime.Object) error {
	result, err := call(ctx, c, func(ctx context.Context, client *rest.RESTClient) (rest.Result, error) {
		result := client.Get().Resource(resource).Param("fieldSelector", fields).Param("limit", pageSize).Param("continue", next).Do(ctx)
		return result, result.Error()
	})
	if err == nil {
		err = result.Into(into)
	}
	return c.explain(err, "list", resource)
}

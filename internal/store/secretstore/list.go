package secretstore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/client"
)

// ListKeys returns the keys of a namespace's Secrets whose names begin with prefix.
func ListKeys(ctx context.Context, cluster *client.Client, namespace, prefix string) (keys []string, err error) {
	_, err = client.List(ctx, cluster, client.Collection{Resource: "secrets", Namespace: namespace}, func(secret *client.Summary) {
		if strings.HasPrefix(secret.Metadata.Name, prefix) {
			keys = slices.AppendSeq(keys, maps.Keys(secret.Data))
		}
	})
	return keys, err
}

package cluster

import (
	"context"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/owner"
)

var ownConfigMapKey = regexp.MustCompile(`^(issuer-url|provider-arn(-\d{12})?|trust-policy(-strict)?(-\d{12})?\.json)$`)

// A KeptConfigMap is the trust-policy ConfigMap that irsad keeps for an issuer.
type KeptConfigMap struct {
	// Adopted is whether it was there before irsad, and Destroyed whether it is only a mark by now.
	Adopted, Destroyed bool
	// HasOthersKeys is whether someone has added data of their own.
	HasOthersKeys bool

	client *Client
	object *corev1.ConfigMap
}

// KeptConfigMap returns nil if there is none of this name, or if it is not irsad's for this issuer.
func (c *Client) KeptConfigMap(ctx context.Context, name ObjectName, issuerURL string) (*KeptConfigMap, error) {
	object := &corev1.ConfigMap{}
	found, err := c.Get(ctx, "configmaps", name, object)
	managed := object.Labels[owner.Managed]
	if !found || !owner.IsOurs(managed) || object.Annotations[owner.Issuer] != issuerURL {
		return nil, err
	}
	kept := &KeptConfigMap{
		Adopted: managed == owner.Adopted, Destroyed: object.Annotations[owner.Destroyed] != "",
		HasOthersKeys: len(object.BinaryData) > 0, client: c, object: object,
	}
	for key := range object.Data {
		kept.HasOthersKeys = kept.HasOthersKeys || !ownConfigMapKey.MatchString(key)
	}
	return kept, nil
}

// Delete fails if the ConfigMap has changed since it was read.
func (k *KeptConfigMap) Delete(ctx context.Context) error {
	return k.client.Delete(ctx, "configmaps", k.object)
}

// MarkDestroyed also takes irsad's keys out, unless they were adopted or the ConfigMap is immutable.
func (k *KeptConfigMap) MarkDestroyed(ctx context.Context) error {
	for key := range k.object.Data {
		if !k.Adopted && !isImmutable(k.object) && ownConfigMapKey.MatchString(key) {
			delete(k.object.Data, key)
		}
	}
	metav1.SetMetaDataAnnotation(&k.object.ObjectMeta, owner.Destroyed, "true")
	return k.client.Save(ctx, "configmaps", k.object)
}

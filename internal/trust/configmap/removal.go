package client

import (
	"context"
	"maps"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/owner"
)

var ownConfigMapKey = regexp.MustCompile(`^(issuer-url|provider-arn(-\d{12})?|trust-policy(-strict)?(-\d{12})?\.json)$`)

// A KeptConfigMap is the trust-policy ConfigMap that irsad keeps for an issuer.
type KeptConfigMap struct {
	// Adopted is whether it was there before irsad.
	Adopted bool
	// Ledger is where it says that a daemon keeps the ledger, or "".
	Ledger string
	// HasOthersKeys is whether someone has added data of their own.
	HasOthersKeys bool

	client *Client
	object *corev1.ConfigMap
}

// KeptConfigMap returns nil if there is none of this name, or if it is not irsad's for this issuer.
func (c *Client) KeptConfigMap(ctx context.Context, name kube.ObjectName, issuerURL string) (*KeptConfigMap, error) {
	object := &corev1.ConfigMap{}
	found, err := c.Get(ctx, "configmaps", name, object)
	managed := object.Labels[owner.Managed]
	if !found || !owner.IsOurs(managed) || object.Annotations[owner.Issuer] != issuerURL {
		return nil, err
	}
	kept := &KeptConfigMap{
		Adopted: managed == owner.Adopted, Ledger: object.Annotations[owner.Ledger],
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

// Clear takes irsad's keys out, unless it is immutable, and leaves the ConfigMap free for another issuer.
func (k *KeptConfigMap) Clear(ctx context.Context) error {
	if !isImmutable(k.object) {
		maps.DeleteFunc(k.object.Data, func(key, _ string) bool { return ownConfigMapKey.MatchString(key) })
	}
	delete(k.object.Annotations, owner.Issuer)
	delete(k.object.Annotations, owner.Ledger)
	return k.client.Save(ctx, "configmaps", k.object)
}

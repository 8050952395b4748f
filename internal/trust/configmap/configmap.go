package client

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/owner"
)

// A TrustConfigMap tells the cluster's users how to write a role for this issuer.
type TrustConfigMap struct {
	Name      kube.ObjectName
	IssuerURL string
	// ProviderARN is "" while the caller's own account has none to tell of.
	ProviderARN string
	// Others are the providers of further accounts.
	Others    []OtherProvider
	Audiences []string
	// Ledger, if set, is the Secret in which the ledger of an issuer that is hosted elsewhere is kept.
	Ledger string
}

// An OtherProvider gets keys of its own, which end in its account's ID.
type OtherProvider struct {
	AccountID, ARN string
}

type configMapEntry struct{ key, value string }

func (t TrustConfigMap) entries() (entries []configMapEntry) {
	add := func(suffix, arn string) {
		entries = append(entries,
			configMapEntry{"trust-policy" + suffix + ".json", string(policy.ClusterAPITrust(arn))},
			configMapEntry{"trust-policy-strict" + suffix + ".json", string(policy.StrictTrust(arn, policy.Placeholder, t.Audiences))},
			configMapEntry{"provider-arn" + suffix, arn})
	}
	if t.ProviderARN != "" {
		add("", t.ProviderARN)
	}
	for _, other := range t.Others {
		add("-"+other.AccountID, other.ARN)
	}
	return append(entries, configMapEntry{"issuer-url", t.IssuerURL})
}

// A ConfigMapDiff is a pending write of the ConfigMap.
type ConfigMapDiff struct {
	Create, Adopt bool
	// Keys are those whose value changes. With none, there is nothing to do.
	Keys []string

	object *corev1.ConfigMap
}

// CompareConfigMap works out the write. Keys and labels of others are kept.
func (c *Client) CompareConfigMap(ctx context.Context, want TrustConfigMap, adopt bool) (ConfigMapDiff, error) {
	object := &corev1.ConfigMap{}
	found, err := c.Get(ctx, "configmaps", want.Name, object)
	if err != nil {
		return ConfigMapDiff{}, fmt.Errorf("%w, or pass --no-configmap", err)
	}
	diff := ConfigMapDiff{Create: !found, object: object}
	if object.Data == nil {
		object.Data = map[string]string{}
	}
	for _, entry := range want.entries() {
		if object.Data[entry.key] != entry.value {
			object.Data[entry.key] = entry.value
			diff.Keys = append(diff.Keys, entry.key)
		}
	}

	changesData := len(diff.Keys) > 0
	ours, issuerURL := owner.IsOurs(object.Labels[owner.Managed]), object.Annotations[owner.Issuer]
	// The first to point at its ledger stays, so that two processes cannot take turns.
	lacksPointer := want.Ledger != "" && object.Annotations[owner.Ledger] == ""
	if lacksPointer && ours && len(diff.Keys) == 0 {
		diff.Keys = []string{owner.Ledger}
	}
	switch {
	case len(diff.Keys) == 0:
	case !found:
		object.ObjectMeta = want.Name.Meta()
		metav1.SetMetaDataLabel(&object.ObjectMeta, owner.Managed, owner.Created)
	case !ours && !adopt:
		return ConfigMapDiff{}, fmt.Errorf("the ConfigMap %s exists, and irsad did not create it; pass --adopt to replace its trust policy, or name another with --configmap", want.Name)
	case !ours:
		diff.Adopt = true
		metav1.SetMetaDataLabel(&object.ObjectMeta, owner.Managed, owner.Adopted)
	case issuerURL != "" && issuerURL != want.IssuerURL && !adopt:
		return ConfigMapDiff{}, fmt.Errorf("the ConfigMap %s is kept for the issuer %q; pass --adopt to point it at this one, or name another with --configmap", want.Name, c.screenIssuer(issuerURL))
	}
	if changesData && isImmutable(object) {
		return ConfigMapDiff{}, fmt.Errorf("the ConfigMap %s is immutable, so irsad cannot correct %s in it; make no role from it, "+
			"and run `kubectl -n %s delete configmap %s`, after which irsad creates it again",
			want.Name, strings.Join(diff.Keys, ", "), want.Name.Namespace, want.Name.Name)
	}
	if want.Ledger != "" {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, owner.Ledger, want.Ledger)
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, owner.Issuer, want.IssuerURL)
	return diff, nil
}

// isImmutable reports whether the API server refuses changes to the data. It still accepts labels and annotations.
func isImmutable(object *corev1.ConfigMap) bool { return object.Immutable != nil && *object.Immutable }

// ApplyConfigMap makes the write, unless the ConfigMap has changed since it was compared.
func (c *Client) ApplyConfigMap(ctx context.Context, diff ConfigMapDiff) error {
	return c.Save(ctx, "configmaps", diff.object)
}

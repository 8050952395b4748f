// Package configmap keeps the ConfigMap from which a cluster's users take the trust policy for their roles.
// Its default name and its key trust-policy.json are those that Cluster API's AWS provider uses.
// Start with [ConfigMap.Write].
package configmap

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/trust"
)

const (
	resource     = "configmaps"
	secretScheme = "secret://"
)

// Cluster is the part of *client.Client that a ConfigMap needs.
type Cluster interface {
	// Get reports whether the object exists.
	Get(ctx context.Context, resource string, name kube.ObjectName, into client.Object) (bool, error)
	// Save and Delete fail with a conflict if the object has changed since it was read.
	Save(ctx context.Context, resource string, object client.Object) error
	Delete(ctx context.Context, resource string, object client.Object) error
	// RedactIssuer returns an issuer URL from the cluster if it is safe to quote, and otherwise "".
	RedactIssuer(string) string
}

// A ConfigMap implements trust.ConfigMap.
type ConfigMap struct {
	Cluster Cluster
	Name    kube.ObjectName
}

func (c ConfigMap) String() string { return c.Name.String() }

// Write implements trust.ConfigMap. It keeps the keys and labels that others have added.
func (c ConfigMap) Write(ctx context.Context, recorder *plan.Recorder, content trust.ConfigMapContent) error {
	return recorder.RetryConflicts(ctx, func() error {
		changes, err := c.planWrite(ctx, content)
		return recorder.Do(ctx, plan.Step{Name: plan.StepConfigMap, Detail: c.String(), Changes: changes, Err: err})
	})
}

func (c ConfigMap) planWrite(ctx context.Context, content trust.ConfigMapContent) ([]plan.Change, error) {
	object := &corev1.ConfigMap{}
	exists, err := c.Cluster.Get(ctx, resource, c.Name, object)
	if err != nil {
		return nil, fmt.Errorf("%w, or pass --no-configmap", err)
	}
	isOurs := owner.IsOurs(object.Labels[owner.Managed])
	pointsToLedger := strings.HasPrefix(content.Ledger, secretScheme)
	changedKeys := setData(object, content)
	changed := changedKeys
	// Only a missing ledger annotation causes a write. Otherwise two processes with different ledgers would overwrite each other's.
	if len(changed) == 0 && isOurs && pointsToLedger && object.Annotations[owner.Ledger] == "" {
		changed = []string{owner.Ledger}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	if err := c.checkMayWrite(object, exists, content, changedKeys); err != nil {
		return nil, err
	}

	var details []string
	sign := "~ "
	switch {
	case !exists:
		sign = "+ "
		object.ObjectMeta = c.Name.Meta()
		metav1.SetMetaDataLabel(&object.ObjectMeta, owner.Managed, owner.Created)
	case !isOurs:
		details = append(details, "+ a label that marks it as adopted")
		metav1.SetMetaDataLabel(&object.ObjectMeta, owner.Managed, owner.Adopted)
	}
	for _, key := range changed {
		details = append(details, sign+key)
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, owner.Issuer, content.IssuerURL)
	if pointsToLedger {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, owner.Ledger, content.Ledger)
	}
	save := func(ctx context.Context) error { return c.Cluster.Save(ctx, resource, object) }
	return []plan.Change{{
		Action: plan.CreateOrUpdate(exists), Resource: "configmap", Name: c.String(), Details: details,
		Do: content.Records.UnlessDestroyed(save),
	}}, nil
}

func (c ConfigMap) checkMayWrite(object *corev1.ConfigMap, exists bool, content trust.ConfigMapContent, changedKeys []string) error {
	keptFor := object.Annotations[owner.Issuer]
	switch {
	case !exists:
		return nil
	case !owner.IsOurs(object.Labels[owner.Managed]) && !content.Adopt:
		return fmt.Errorf("the ConfigMap %s exists, and irsad did not create it; "+
			"pass --adopt to replace its trust policy, or name another with --configmap", c)
	case keptFor != "" && keptFor != content.IssuerURL && !content.Adopt:
		return fmt.Errorf("the ConfigMap %s is kept for the issuer %q; pass --adopt to point it at this one, or name another with --configmap",
			c, c.Cluster.RedactIssuer(keptFor))
	case len(changedKeys) > 0 && isImmutable(object):
		return fmt.Errorf("the ConfigMap %s is immutable, so irsad cannot correct %s in it; do not create roles from it, "+
			"and run `kubectl -n %s delete configmap %s`, after which irsad creates it again",
			c, strings.Join(changedKeys, ", "), c.Name.Namespace, c.Name.Name)
	}
	return nil
}

// setData writes irsad's keys into the object, and returns those whose value it has changed.
func setData(object *corev1.ConfigMap, content trust.ConfigMapContent) (changedKeys []string) {
	if object.Data == nil {
		object.Data = map[string]string{}
	}
	set := func(key, value string) {
		if object.Data[key] != value {
			object.Data[key] = value
			changedKeys = append(changedKeys, key)
		}
	}
	setProvider := func(suffix, arn string) {
		set("trust-policy"+suffix+".json", string(policy.ClusterAPITrust(arn)))
		set("trust-policy-strict"+suffix+".json", string(policy.StrictTrust(arn, policy.Placeholder, content.Audiences)))
		set("provider-arn"+suffix, arn)
	}
	if content.ProviderARN != "" {
		setProvider("", content.ProviderARN)
	}
	for _, account := range content.Accounts {
		setProvider("-"+account.ID, account.ProviderARN)
	}
	set("issuer-url", content.IssuerURL)
	return changedKeys
}

// isImmutable reports whether the API server refuses changes to the data. It still accepts labels and annotations.
func isImmutable(object *corev1.ConfigMap) bool { return object.Immutable != nil && *object.Immutable }

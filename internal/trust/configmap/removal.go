package configmap

import (
	"context"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/plan"
)

// ownKey matches the keys that setData writes.
var ownKey = regexp.MustCompile(`^(issuer-url|provider-arn(-\d{12})?|trust-policy(-strict)?(-\d{12})?\.json)$`)

// Remove implements trust.ConfigMap.
func (c ConfigMap) Remove(ctx context.Context, recorder *plan.Recorder, issuerURL string, markLedger func(kube.ObjectName)) {
	_ = recorder.RetryConflicts(ctx, func() error { // The report has the failure, and the teardown goes on.
		step := plan.Step{Name: plan.StepConfigMap, Detail: c.String()}
		object := &corev1.ConfigMap{}
		exists, err := c.Cluster.Get(ctx, resource, c.Name, object)
		switch {
		case err != nil: // The cluster is often gone by the time that its issuer is destroyed.
			step.Status = plan.Skipped
			step.Detail = "left in the cluster, if that still exists: " + err.Error()
		case !exists || !owner.IsOurs(object.Labels[owner.Managed]) || object.Annotations[owner.Issuer] != issuerURL:
			step.Detail += " is not there for this issuer"
		default:
			secret, err := kube.ParseObjectName(strings.TrimPrefix(object.Annotations[owner.Ledger], secretScheme))
			if err == nil {
				markLedger(secret)
			}
			step.Changes = c.planRemoval(recorder, object)
		}
		return recorder.Do(ctx, step)
	})
}

func (c ConfigMap) planRemoval(recorder *plan.Recorder, object *corev1.ConfigMap) []plan.Change {
	removeOwnKeys := func(ctx context.Context) error { return c.removeOwnKeys(ctx, object) }
	switch {
	case object.Labels[owner.Managed] == owner.Adopted:
		recorder.Keepf("the ConfigMap %s, which irsad did not create", c)
		return nil
	case hasOthersKeys(object):
		recorder.Keepf("the ConfigMap %s, with the keys that others have added", c)
		details := []string{"- irsad's keys"}
		return []plan.Change{{Action: plan.Update, Resource: "configmap", Name: c.String(), Details: details, Do: removeOwnKeys}}
	}
	deleteOrEmpty := func(ctx context.Context) error {
		err := c.Cluster.Delete(ctx, resource, object)
		if !apierrors.IsForbidden(err) {
			return err
		}
		recorder.Keepf("the ConfigMap %s, emptied, as irsad's user may not delete it", c)
		return removeOwnKeys(ctx)
	}
	return []plan.Change{{Action: plan.Delete, Resource: "configmap", Name: c.String(), Do: deleteOrEmpty}}
}

func hasOthersKeys(object *corev1.ConfigMap) bool {
	for key := range object.Data {
		if !ownKey.MatchString(key) {
			return true
		}
	}
	return len(object.BinaryData) > 0
}

// removeOwnKeys leaves the ConfigMap free for another issuer. An immutable one keeps its data.
func (c ConfigMap) removeOwnKeys(ctx context.Context, object *corev1.ConfigMap) error {
	if !isImmutable(object) {
		maps.DeleteFunc(object.Data, func(key, _ string) bool { return ownKey.MatchString(key) })
	}
	delete(object.Annotations, owner.Issuer)
	delete(object.Annotations, owner.Ledger)
	return c.Cluster.Save(ctx, resource, object)
}

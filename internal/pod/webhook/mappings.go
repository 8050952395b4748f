package webhook

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
)

// These are AWS's.
const (
	configMapName = "pod-identity-webhook"
	configMapKey  = "config"
)

// mappings is the last good reading of the ConfigMap.
type mappings struct {
	inject.Mappings
	isRead bool
	// doubt is set while the ConfigMap is unread or broken, and so may hold a role that is not here.
	doubt error
}

func (r *roles) followMappings(ctx context.Context) {
	if !r.config.Webhook.WatchesConfigMap {
		return
	}
	name := kube.ObjectName{Namespace: r.config.Webhook.Namespace, Name: configMapName}
	mirror := &client.Mirror[client.Summary]{
		Collection: client.Collection{Resource: "configmaps"}.In(name.Namespace).Named(name.Name),
		Keep:       func(configMap *client.Summary) (client.Summary, bool) { return *configMap, true },
		Watching:   func(err error) { r.faults.note(taskConfigMap, err) },
	}
	mirror.Changed = func() {
		if configMap, exists := mirror.Get(name); exists {
			r.readMappings(ctx, name, configMap)
		} else {
			r.useMappings(inject.Mappings{}, nil)
		}
	}
	mirror.Run(ctx, r.cluster)
}

func (r *roles) readMappings(ctx context.Context, name kube.ObjectName, configMap client.Summary) {
	text, hasKey := configMap.Data[configMapKey]
	read, err := r.settings.ReadMappings(text, r.mappings.Load().Mappings)
	if !hasKey {
		err = errors.New("there is no such key; put the JSON under it")
	}
	if err == nil {
		r.useMappings(read, nil)
		return
	}
	err = fmt.Errorf("the ConfigMap %s, key %s: %w", name, configMapKey, err)
	r.useMappings(read, err)

	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the mended version must not wait long
	defer cancel()
	subject := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: name.Namespace, Name: name.Name, UID: configMap.Metadata.UID}
	event := client.Event{IsWarning: true, Reason: "BrokenMappings", Message: err.Error() + ". The last good mappings stay until then."}
	if err := r.cluster.RecordOnce(ctx, configMap.Metadata.ResourceVersion, subject, event); err != nil {
		r.log.Debug("an Event was not recorded", "reason", event.Reason, "error", err.Error())
	}
}

func (r *roles) useMappings(next inject.Mappings, fault error) {
	r.mappings.Store(&mappings{Mappings: next, isRead: true, doubt: fault})
	r.metrics.roles.WithLabelValues("configmap").Set(float64(next.Len()))
	r.faults.note(taskMappings, fault)
}

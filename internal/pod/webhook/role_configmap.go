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

const (
	// The name and the key are those that AWS's webhook uses.
	configMapName = "pod-identity-webhook"
	configMapKey  = "config"

	// configMapEventTimeout is short because the watch delivers no corrected ConfigMap while the Event is being recorded.
	configMapEventTimeout = 2 * time.Second
)

// configMapRoles holds the last good mappings from the ConfigMap.
type configMapRoles struct {
	inject.Mappings
	isLoaded bool
	// err is set while the ConfigMap is unread or invalid. The ConfigMap may then hold a role that Mappings lacks.
	err error
}

func (r *roleResolver) watchConfigMap(ctx context.Context) {
	if !r.config.Webhook.WatchesConfigMap {
		return
	}
	name := kube.ObjectName{Namespace: r.config.Webhook.Namespace, Name: configMapName}
	mirror := &client.Mirror[client.Summary]{
		Collection: client.Collection{Resource: "configmaps"}.In(name.Namespace).Named(name.Name),
		Keep:       func(configMap *client.Summary) (client.Summary, bool) { return *configMap, true },
		OnWatch:    func(err error) { r.tasks.record(taskConfigMap, err) },
	}
	mirror.Changed = func() {
		if configMap, exists := mirror.Get(name); exists {
			r.loadConfigMap(ctx, name, configMap)
		} else {
			r.setMappings(inject.Mappings{}, nil)
		}
	}
	mirror.Run(ctx, r.cluster)
}

// loadConfigMap starts using the mappings in a new version of the ConfigMap. It records an Event if they are invalid.
func (r *roleResolver) loadConfigMap(ctx context.Context, name kube.ObjectName, configMap client.Summary) {
	text, hasKey := configMap.Data[configMapKey]
	mappings, err := r.settings.ReadMappings(text, r.configMap.Load().Mappings)
	if !hasKey {
		err = errors.New("there is no such key; put the JSON under it")
	}
	if err == nil {
		r.setMappings(mappings, nil)
		return
	}
	err = fmt.Errorf("the ConfigMap %s, key %s: %w", name, configMapKey, err)
	r.setMappings(mappings, err)

	ctx, cancel := context.WithTimeout(ctx, configMapEventTimeout)
	defer cancel()
	subject := corev1.ObjectReference{
		APIVersion: "v1", Kind: "ConfigMap", Namespace: name.Namespace, Name: name.Name, UID: configMap.Metadata.UID,
	}
	message := err.Error() + ". Until this is fixed, the last good mappings stay in use."
	event := client.Event{IsWarning: true, Reason: "BrokenMappings", Message: message}
	if err := r.cluster.RecordOnce(ctx, configMap.Metadata.ResourceVersion, subject, event); err != nil {
		r.log.Debug("an Event was not recorded", "reason", event.Reason, "error", err.Error())
	}
}

func (r *roleResolver) setMappings(mappings inject.Mappings, err error) {
	r.configMap.Store(&configMapRoles{Mappings: mappings, isLoaded: true, err: err})
	r.metrics.roles.WithLabelValues("configmap").Set(float64(mappings.Len()))
	r.tasks.record(taskMappings, err)
}

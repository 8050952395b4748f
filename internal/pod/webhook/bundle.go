package webhook

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/tls/pki"
)

var configurations = client.WebhookConfigurations()

// A configuration is what irsad reads of a MutatingWebhookConfiguration, and also its patch.
type configuration struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Webhooks []hook `json:"webhooks"`
}

type hook struct {
	Name         string `json:"name"`
	ClientConfig struct {
		URL      string   `json:"url,omitempty"`
		Service  *service `json:"service,omitempty"`
		CABundle []byte   `json:"caBundle"`
	} `json:"clientConfig"`
}

type service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// host is the name that the API server looks for in the certificate.
func (h hook) host() string {
	if service := h.ClientConfig.Service; service != nil {
		return service.Name + "." + service.Namespace + ".svc"
	}
	address, err := url.Parse(h.ClientConfig.URL)
	if err != nil {
		return ""
	}
	return address.Hostname()
}

func (o *ownCA) configurationName() string {
	return cmp.Or(o.config.Webhook.Configuration, o.config.Webhook.Service)
}

// keepBundle changes only the hooks that lead to this webhook, and returns what all of those trust.
func (o *ownCA) keepBundle(ctx context.Context) ([]*x509.Certificate, error) {
	name := o.configurationName()
	found, err := client.Read[configuration](ctx, o.cluster, configurations, name)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, fmt.Errorf("there is no MutatingWebhookConfiguration %s, so no pod is sent here; create it, or name another with --webhook-configuration", name)
	}
	ours := slices.DeleteFunc(found.Webhooks, func(h hook) bool { return !slices.Contains(o.hosts, h.host()) })
	if len(ours) == 0 {
		return nil, fmt.Errorf("no hook of the MutatingWebhookConfiguration %s leads to any of %s; check --service-name and --namespace, or add its url's host as --tls-host", name, o.hosts)
	}

	var present []*x509.Certificate
	for _, h := range ours {
		present = append(present, pki.ParseBundle(h.ClientConfig.CABundle)...)
	}
	bundle := o.handover.Bundle(o.succession, present, time.Now())
	patch := configuration{Metadata: found.Metadata}
	for _, h := range ours {
		if !sameCertificates(pki.ParseBundle(h.ClientConfig.CABundle), bundle) {
			h.ClientConfig.URL, h.ClientConfig.Service, h.ClientConfig.CABundle = "", nil, pki.EncodeCertificates(bundle)
			patch.Webhooks = append(patch.Webhooks, h)
		}
	}
	if len(patch.Webhooks) == 0 {
		return bundle, nil
	}
	if err := o.writeBundle(ctx, name, patch); err != nil {
		return present, err
	}
	o.metrics.bundleWrites.Inc()
	o.log.Info("caBundle written", "configuration", name, "certificates", len(bundle))
	return bundle, nil
}

func (o *ownCA) writeBundle(ctx context.Context, name string, patch configuration) error {
	encoded, err := json.Marshal(patch)
	if err == nil {
		err = o.cluster.Patch(ctx, configurations, name, encoded)
	}
	if apierrors.IsConflict(err) {
		return store.ErrConflict
	}
	return err
}

// sameCertificates ignores their order, on which replicas need not agree.
func sameCertificates(a, b []*x509.Certificate) bool {
	lacks := func(list []*x509.Certificate) func(*x509.Certificate) bool {
		return func(c *x509.Certificate) bool { return !slices.ContainsFunc(list, c.Equal) }
	}
	return !slices.ContainsFunc(a, lacks(b)) && !slices.ContainsFunc(b, lacks(a))
}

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

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/tls/pki"
)

var webhookConfigurations = client.WebhookConfigurations()

// A webhookConfiguration is the part of a MutatingWebhookConfiguration that irsad reads. It also serves as the strategic merge patch.
type webhookConfiguration struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Webhooks []webhookEntry `json:"webhooks"`
}

type webhookEntry struct {
	Name         string       `json:"name"`
	ClientConfig clientConfig `json:"clientConfig"`
}

type clientConfig struct {
	URL      string            `json:"url,omitempty"`
	Service  *serviceReference `json:"service,omitempty"`
	CABundle []byte            `json:"caBundle"`
}

type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// host returns the name that the API server expects in the webhook's certificate.
func (c clientConfig) host() string {
	if c.Service != nil {
		return c.Service.Name + "." + c.Service.Namespace + ".svc"
	}
	address, err := url.Parse(c.URL)
	if err != nil {
		return ""
	}
	return address.Hostname()
}

func (o *ownCA) configurationName() string {
	return cmp.Or(o.config.Webhook.Configuration, o.config.Webhook.Service)
}

// syncCABundle updates the caBundle of each entry that calls this webhook, and returns the certificates that those entries trust.
// If the update fails, it returns the error together with the certificates that they trusted before.
func (o *ownCA) syncCABundle(ctx context.Context) ([]*x509.Certificate, error) {
	current, err := o.readOwnEntries(ctx)
	if err != nil {
		return nil, err
	}
	var trusted []*x509.Certificate
	for _, entry := range current.Webhooks {
		trusted = append(trusted, pki.ParseBundle(entry.ClientConfig.CABundle)...)
	}
	bundle := o.rotation.Bundle(o.cas, trusted, time.Now())

	// The resourceVersion in the metadata makes the patch fail if someone else has written since the read.
	patch := webhookConfiguration{Metadata: current.Metadata}
	for _, entry := range current.Webhooks {
		if !sameCertificates(pki.ParseBundle(entry.ClientConfig.CABundle), bundle) {
			onlyBundle := clientConfig{CABundle: pki.EncodeCertificates(bundle)}
			patch.Webhooks = append(patch.Webhooks, webhookEntry{Name: entry.Name, ClientConfig: onlyBundle})
		}
	}
	if len(patch.Webhooks) == 0 {
		return bundle, nil
	}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return trusted, err
	}
	if err := o.cluster.Patch(ctx, webhookConfigurations, o.configurationName(), encoded); err != nil {
		return trusted, err
	}
	o.metrics.caBundleWrites.Inc()
	o.log.Info("caBundle written", "configuration", o.configurationName(), "certificates", len(bundle))
	return bundle, nil
}

// readOwnEntries returns the MutatingWebhookConfiguration without the entries that call other servers.
func (o *ownCA) readOwnEntries(ctx context.Context) (*webhookConfiguration, error) {
	name := o.configurationName()
	configuration, err := client.Read[webhookConfiguration](ctx, o.cluster, webhookConfigurations, name)
	if err != nil {
		return nil, err
	}
	if configuration == nil {
		return nil, fmt.Errorf("there is no MutatingWebhookConfiguration %s, so no pod is sent here; "+
			"create it, or name another with --webhook-configuration", name)
	}
	configuration.Webhooks = slices.DeleteFunc(configuration.Webhooks, func(entry webhookEntry) bool {
		return !slices.Contains(o.hosts, entry.ClientConfig.host())
	})
	if len(configuration.Webhooks) == 0 {
		return nil, fmt.Errorf("no webhook in the MutatingWebhookConfiguration %s calls any of %s; "+
			"check --service-name and --namespace, or add its url's host as --tls-host", name, o.hosts)
	}
	return configuration, nil
}

// sameCertificates ignores the order, because replicas need not agree on it.
func sameCertificates(a, b []*x509.Certificate) bool { return containsAll(a, b) && containsAll(b, a) }

func containsAll(list, wanted []*x509.Certificate) bool {
	for _, certificate := range wanted {
		if !slices.ContainsFunc(list, certificate.Equal) {
			return false
		}
	}
	return true
}

package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/secretstore"
	"github.com/irsad/irsad/internal/tls/pki"
)

const (
	caSecretKey = "ca.pem"
	// propagationDelay is far longer than an API server takes to see a change of a MutatingWebhookConfiguration.
	propagationDelay = 10 * time.Second
	syncRetryDelay   = time.Second
	// minSyncInterval limits the rate of writes if another tool keeps overwriting the caBundle.
	minSyncInterval = 100 * time.Millisecond
)

// ownCA is the certificateSource for a CA that irsad creates, and that the replicas share through a Secret.
// There is no leader: each replica issues its own certificate, and each keeps the caBundle up to date.
type ownCA struct {
	*process
	// hosts are the names under which the API server may call the webhook.
	hosts    []string
	rotation pki.Rotation
	// cas is the list that was last read from the Secret. Keeping it lets renewals continue while the API server is down.
	cas        pki.CAList
	wasTrusted atomic.Bool
}

func (p *process) newOwnCA() *ownCA {
	settings := p.config.Webhook
	return &ownCA{
		process: p,
		hosts:   append([]string{settings.Service + "." + settings.Namespace + ".svc"}, settings.TLSHosts...),
		// A rotation takes several delays, and must fit into the last third of the CA's lifetime.
		rotation: pki.Rotation{PropagationDelay: min(propagationDelay, settings.CALifetime/15)},
	}
}

func (o *ownCA) ready() error {
	if !o.wasTrusted.Load() {
		return errors.New("the API server does not trust this replica's certificate yet; the log says why")
	}
	return nil
}

// run syncs at a regular interval, and also whenever the MutatingWebhookConfiguration changes.
func (o *ownCA) run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { o.watchConfiguration(ctx, changed) })

	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		delay := o.rotation.PropagationDelay
		if err := o.sync(ctx); err != nil {
			delay = syncRetryDelay
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(delay):
		}
	}, minSyncInterval)
}

// watchConfiguration signals each change of the MutatingWebhookConfiguration, unless a signal is already waiting.
func (o *ownCA) watchConfiguration(ctx context.Context, changed chan<- struct{}) {
	mirror := &client.Mirror[struct{}]{
		Collection: webhookConfigurations.Named(o.configurationName()),
		Keep:       func(*client.Summary) (struct{}, bool) { return struct{}{}, false },
		OnWatch:    func(err error) { o.tasks.record(taskConfiguration, err) },
		Changed: func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		},
	}
	mirror.Run(ctx, o.cluster)
}

// sync renews the CAs, the caBundle and this replica's certificate, in that order. It goes as far as it can after an error.
func (o *ownCA) sync(ctx context.Context) error {
	cas, secretErr := renewCAs(ctx, o.caSecret(), o.config.Webhook.CALifetime)
	if len(cas) > 0 {
		o.cas = cas
	}
	if len(o.cas) == 0 {
		o.tasks.record(taskCertificate, secretErr)
		return secretErr
	}

	trusted, bundleErr := o.syncCABundle(ctx)
	// A conflict usually means that another replica has just written the same bundle.
	if !apierrors.IsConflict(bundleErr) {
		o.tasks.record(taskCABundle, bundleErr)
	}

	signer := o.rotation.Signer(o.cas, trusted, time.Now())
	previous := o.certificate.Current()
	issueErr := o.certificate.Renew(signer, time.Now(), o.hosts...)
	o.tasks.record(taskCertificate, cmp.Or(issueErr, secretErr))
	current := o.certificate.Current()
	if current != previous {
		o.log.Info("certificate issued", "ca", signer.Certificate.Subject.CommonName, "hosts", o.hosts)
	}
	if current != nil && slices.ContainsFunc(trusted, signer.Certificate.Equal) {
		o.wasTrusted.Store(true)
	}
	return cmp.Or(issueErr, secretErr, bundleErr)
}

func (o *ownCA) caSecret() store.Blob {
	name := kube.ObjectName{Namespace: o.config.Webhook.Namespace, Name: o.config.Webhook.TLSSecret}
	return secretstore.Secret{Client: o.cluster, Name: name, Key: caSecretKey, Setting: "tls-secret"}
}

// renewCAs returns the CAs in the Secret, after it has added a new one if that is due.
// If it cannot write, it returns the error together with the CAs that it has read. It never returns a CA that is not stored.
func renewCAs(ctx context.Context, secret store.Blob, lifetime time.Duration) (pki.CAList, error) {
	var stored, renewed pki.CAList
	err := store.Update(ctx, secret, func(current store.Snapshot) ([]byte, error) {
		var err error
		stored, err = pki.ParseCAList(current.Data)
		if err != nil {
			return nil, fmt.Errorf("%s in %s is damaged (%w); delete the Secret, and the replicas switch to a new CA", caSecretKey, secret, err)
		}
		renewed, err = stored.Renewed(lifetime, time.Now())
		if err != nil || slices.Equal(renewed, stored) {
			return nil, err
		}
		return renewed.Encode(), nil
	})
	if err != nil {
		return stored, err
	}
	return renewed, nil
}

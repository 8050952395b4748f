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

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/secretstore"
	"github.com/irsad/irsad/internal/tls/pki"
)

const (
	caKey = "ca.pem"
	// settleTime is far more than an API server takes to see a change of its webhooks.
	settleTime = 10 * time.Second
)

// An ownCA is shared by the replicas through a Secret. Each serves a certificate
// that it issues to itself, and each keeps the caBundle, with no leader.
type ownCA struct {
	*process
	hosts    []string
	handover pki.Handover
	// succession is the last that was read, so that an outage does not stop renewals.
	succession pki.Succession
	wasTrusted atomic.Bool
}

func (p *process) newOwnCA() *ownCA {
	w := p.config.Webhook
	return &ownCA{
		process: p, hosts: append([]string{w.Service + "." + w.Namespace + ".svc"}, w.TLSHosts...),
		handover: pki.Handover{Settle: min(settleTime, w.CALifetime/15)},
	}
}

func (o *ownCA) ready() error {
	if !o.wasTrusted.Load() {
		return errors.New("the API server does not trust this replica's certificate yet; the log says why")
	}
	return nil
}

func (o *ownCA) run(ctx context.Context) {
	changed := newBell()
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() {
		mirror := &client.Mirror[struct{}]{
			Collection: configurations.Named(o.configurationName()),
			Keep:       func(*client.Summary) (struct{}, bool) { return struct{}{}, false },
			Changed:    changed.ring,
			Watching:   func(err error) { o.faults.note(taskConfiguration, err) },
		}
		mirror.Run(ctx, o.cluster)
	})

	var never bell
	// The short pause bounds a fight with a tool that keeps writing its own caBundle.
	for pause := time.Duration(0); changed.await(ctx, pause); never.await(ctx, 100*time.Millisecond) {
		if pause = o.handover.Settle; o.attend(ctx) != nil {
			pause = time.Second
		}
	}
}

func (o *ownCA) attend(ctx context.Context) error {
	err := o.renewSuccession(ctx)
	if len(o.succession) == 0 {
		o.faults.note(taskCertificate, err)
		return err
	}
	trusted, bundleErr := o.keepBundle(ctx)
	if !errors.Is(bundleErr, store.ErrConflict) {
		o.faults.note(taskCABundle, bundleErr)
	}

	signer, before := o.handover.Signer(o.succession, trusted, time.Now()), o.certificate.Current()
	err = cmp.Or(o.certificate.Renew(signer, time.Now(), o.hosts...), err)
	o.faults.note(taskCertificate, err)
	if current := o.certificate.Current(); current != before {
		o.log.Info("certificate issued", "ca", signer.Certificate.Subject.CommonName, "hosts", o.hosts)
	}
	if o.certificate.Current() != nil && slices.ContainsFunc(trusted, signer.Certificate.Equal) {
		o.wasTrusted.Store(true)
	}
	return cmp.Or(err, bundleErr)
}

func (o *ownCA) renewSuccession(ctx context.Context) error {
	w := o.config.Webhook
	secret := secretstore.Secret{Client: o.cluster, Name: kube.ObjectName{Namespace: w.Namespace, Name: w.TLSSecret}, Key: caKey, Setting: "tls-secret"}
	for attempt := 1; ; attempt++ {
		stored, err := secret.Read(ctx)
		if err != nil {
			return err
		}
		found, err := pki.ParseSuccession(stored.Data)
		if err != nil {
			return fmt.Errorf("%s in %s is damaged (%w); delete the Secret, and the replicas change over to a new CA", caKey, secret, err)
		}
		renewed, err := found.Renewed(w.CALifetime, time.Now())
		if err == nil && !slices.Equal(renewed, found) {
			err = secret.Swap(ctx, stored, renewed.Encode())
		}
		switch {
		case err == nil:
			o.succession = renewed
		case errors.Is(err, store.ErrConflict) && attempt < 3: // another replica was first
			continue
		case len(found) > 0:
			o.succession = found
		}
		return err
	}
}

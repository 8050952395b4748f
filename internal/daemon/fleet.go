package daemon

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/publisher/https"
)

// A manager watches the management cluster, and keeps one member going for each Cluster.
type manager struct {
	*daemon
	fleet *fleet.Fleet
	// server has the certificate. It is nil unless the daemon serves the documents.
	server *reconcile.Server
	lanes  lanes
	census *census

	clusters client.Mirror[sighted]
	// secrets has versions alone.
	secrets client.Mirror[string]

	mu      sync.Mutex
	members map[kube.ObjectName]*member
	group   sync.WaitGroup
}

// sighted is what the watch keeps of a Cluster.
type sighted struct {
	capi.Standing
	hasFinalizer bool
}

func (d *daemon) newManager(s *setup.Setup) (*manager, error) {
	f, err := fleet.Open(s)
	if err != nil {
		return nil, err
	}
	m := &manager{daemon: d, fleet: f, server: s.FleetServer(), lanes: newLanes(d.started.Fleet.Rate), census: newCensus(d.metrics), members: map[kube.ObjectName]*member{}}
	if m.server == nil {
		return m, nil
	}
	m.server.Handler = https.NewHandler(m.server.Issuer)
	d.front.members = newMemberFront(m)
	d.front.use(m.server)
	return m, loadCertificateFiles(m.server, d.started.Serving)
}

func (m *manager) run(ctx context.Context, hangups <-chan os.Signal) error {
	defer m.group.Wait()
	m.group.Go(func() { m.refuseReloads(ctx, hangups) })
	if m.server != nil {
		m.group.Go(func() { m.keepCertificate(ctx, m.server, m.server.CanAnswer, m.wakeAll) })
		if m.server.CA != nil {
			m.insist(ctx, "the CA", m.server.KeepCA)
		}
	}
	m.insist(ctx, "the management cluster", func(ctx context.Context) (err error) {
		m.clusters.Collection, err = m.fleet.Discover(ctx)
		return err
	})
	m.watch(ctx)
	<-ctx.Done()
	return nil
}

// insist returns once try has succeeded, or ctx has ended.
func (m *manager) insist(ctx context.Context, what string, try func(context.Context) error) {
	report := m.problemLog("waiting for " + what)
	for delay := 250 * time.Millisecond; ctx.Err() == nil; delay = min(2*delay, 15*time.Second) {
		err := try(ctx)
		if report(err); err == nil {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}

// problemLog returns what logs an error when it is new.
func (m *manager) problemLog(message string) func(error) {
	var last string
	return func(err error) {
		switch {
		case err == nil:
			last = ""
		case plan.Message(err) != last:
			last = plan.Message(err)
			m.log.Error(message, "error", last)
			notifyStatus(message + ": " + last)
		}
	}
}

// watch lists the Secrets first, or each member would begin with two passes. If that fails,
// as anyone who writes Secrets can make it, the members go by their timers meanwhile.
func (m *manager) watch(ctx context.Context) {
	m.clusters.Keep = func(object *client.Summary) (sighted, bool) {
		c := capi.Describe(object)
		return sighted{c.Standing, c.HasFinalizer}, c.Enabled || c.HasFinalizer
	}
	m.clusters.Touched = func(name kube.ObjectName) { m.touch(ctx, name) }
	m.clusters.Changed = func() { m.published.Store(true) }
	m.clusters.Watching = m.census.watching("clusters", m.problemLog("cannot watch Clusters"))

	m.secrets.Collection = capi.Secrets()
	m.secrets.Keep = func(object *client.Summary) (string, bool) {
		_, ok := capi.OwnerOf(kube.ObjectName{Name: object.Metadata.Name})
		return object.Metadata.ResourceVersion, ok
	}
	m.secrets.Touched = func(secret kube.ObjectName) {
		name, _ := capi.OwnerOf(secret)
		m.touch(ctx, name)
	}
	watchClusters := sync.OnceFunc(func() { m.group.Go(func() { m.clusters.Run(ctx, m.fleet.Client) }) })
	report := m.census.watching("secrets", m.problemLog("cannot watch Secrets"))
	m.secrets.Watching = func(err error) {
		report(err)
		watchClusters()
	}
	m.secrets.Changed = watchClusters
	m.group.Go(func() { m.secrets.Run(ctx, m.fleet.Client) })
}

// inputs are all whose change calls for a pass at once.
type inputs struct {
	capi.Standing
	keyVersion, kubeconfigVersion string
}

// touch starts, wakes or ends a member, as the mirrors now have it.
func (m *manager) touch(ctx context.Context, name kube.ObjectName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen, exists := m.clusters.Get(name)
	now := inputs{Standing: seen.Standing}
	key, kubeconfig := capi.SecretsOf(name)
	now.keyVersion, _ = m.secrets.Get(key)
	now.kubeconfigVersion, _ = m.secrets.Get(kubeconfig)

	known := m.members[name]
	if known != nil && (!exists || known.inputs.UID != now.UID) {
		known.stop()
		delete(m.members, name)
		if m.front.members != nil {
			m.front.members.forget(name, known.inputs.Deleted)
		}
		known = nil
	}
	switch {
	case !exists:
		return
	case known == nil:
		ctx, stop := context.WithCancel(ctx)
		known = m.newMember(name, now, stop)
		m.members[name] = known
		m.group.Go(func() { known.run(ctx) })
	// A deletion without the finalizer would leave the issuer trusted, and `kubectl replace` drops it.
	case known.inputs != now || known.hasFinalizer && !seen.hasFinalizer:
		known.inputs = now
		known.requestTurn()
	}
	known.hasFinalizer = seen.hasFinalizer
}

func (m *manager) wakeAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, known := range m.members {
		known.requestTurn()
	}
}

func (m *manager) refuseReloads(ctx context.Context, hangups <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			m.log.Error("reload refused; a fleet's settings change only with a restart")
			m.metrics.reloads.WithLabelValues("failure").Inc()
		}
	}
}

package daemon

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/publisher/https"
)

const (
	// ledgerPatience is how long a request waits for a ledger. It then gets what was last read.
	ledgerPatience = time.Second
	// firstPatience is for a site that has read nothing yet, and also gives IAM its time to object.
	firstPatience = 4 * time.Second
	// strangerRate bounds the reads that anyone can cause by asking for names that no Cluster has.
	strangerRate = 10
)

// A memberFront serves each member from its ledger, which it reads when asked. So a restart
// waits for no pass, and a Cluster that is paused, moving or unlabelled keeps its issuer.
type memberFront struct {
	*manager
	strangers *rate.Limiter
	// sites maps a Cluster's name to its *memberSite.
	sites sync.Map
}

type memberSite struct {
	reconciler *reconcile.Reconciler
	handler    *https.Handler
	// readAt is when the last read began, or nil if the ledger is known to have changed since.
	readAt  atomic.Pointer[time.Time]
	reading atomic.Pointer[chan struct{}]
	hasRead atomic.Bool
	hasKeys atomic.Bool
	// listening spaces the calls to an IAM that was silent at the first read.
	listening rate.Sometimes
}

func newMemberFront(m *manager) *memberFront {
	return &memberFront{manager: m, strangers: rate.NewLimiter(strangerRate, strangerRate)}
}

func (f *memberFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, isMember := f.memberOf(r.URL.Path)
	if !isMember {
		http.NotFound(w, r)
		return
	}
	site := f.known(name)
	if site == nil {
		_, isCluster := f.clusters.Get(name)
		if !isCluster && !f.strangers.Allow() {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "too many requests for unknown issuers", http.StatusTooManyRequests)
			return
		}
		if site = f.open(r.Context(), name, isCluster); site == nil {
			http.NotFound(w, r)
			return
		}
	}
	site.refresh(r.Context())
	site.handler.ServeHTTP(w, r)
}

func (f *memberFront) memberOf(path string) (kube.ObjectName, bool) {
	below, ok := strings.CutPrefix(path, f.server.Issuer.Path()+"/")
	namespace, rest, _ := strings.Cut(below, "/")
	name, _, hasDocument := strings.Cut(rest, "/")
	if candidate := (kube.ObjectName{Namespace: namespace, Name: name}); !ok || !hasDocument || f.known(candidate) != nil {
		return candidate, ok && hasDocument
	}
	parsed, err := kube.ParseObjectName(namespace + "/" + name)
	return parsed, err == nil
}

func (f *memberFront) known(name kube.ObjectName) *memberSite {
	stored, _ := f.sites.Load(name)
	site, _ := stored.(*memberSite)
	return site
}

// open keeps nothing for a name that has neither a Cluster nor a ledger, and returns nil for it.
func (f *memberFront) open(ctx context.Context, name kube.ObjectName, isCluster bool) *memberSite {
	r, err := f.fleet.Served(ctx, name)
	if err != nil {
		return nil
	}
	site := &memberSite{reconciler: r, handler: https.NewHandler(r.Issuer), listening: rate.Sometimes{Interval: time.Minute}}
	if server, serves := r.Host.(*reconcile.Server); serves {
		server.Handler = site.handler
	}
	if !isCluster {
		if site.refresh(ctx); !site.hasKeys.Load() {
			return nil
		}
	}
	f.sites.LoadOrStore(name, site)
	return f.known(name)
}

// tell gives a member's pass the revocations that this front knows, as only a pass can put them back into the ledger.
func (f *memberFront) tell(name kube.ObjectName, r *reconcile.Reconciler) {
	if site := f.known(name); site != nil {
		r.HearFrom(site.reconciler)
	}
}

// outdate has the next request read the ledger.
func (f *memberFront) outdate(name kube.ObjectName) {
	if site := f.known(name); site != nil {
		site.readAt.Store(nil)
	}
}

// forget leaves a former member to its ledger alone. One that has only lost its label keeps its keys in memory.
func (f *memberFront) forget(name kube.ObjectName, wasDeleted bool) {
	if site := f.known(name); site != nil && (wasDeleted || !site.hasKeys.Load()) {
		f.sites.Delete(name)
	}
}

// refresh has all requests share one read, and at most one begin in each ledgerPoll.
func (s *memberSite) refresh(ctx context.Context) {
	if at := s.readAt.Load(); at == nil || time.Since(*at) > ledgerPoll {
		if done := make(chan struct{}); s.reading.CompareAndSwap(nil, &done) {
			s.readAt.Store(new(time.Now()))
			go s.read(context.WithoutCancel(ctx), done)
		}
	}
	patience := ledgerPatience
	if !s.hasRead.Load() {
		patience = firstPatience
	}
	if done := s.reading.Load(); done != nil {
		select {
		case <-*done:
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
}

func (s *memberSite) read(ctx context.Context, done chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	s.hasKeys.Store(s.reconciler.ServeLedger(ctx))
	s.hasRead.Store(true)
	s.reading.Store(nil)
	close(done)
	s.listening.Do(func() { s.reconciler.ListenToProvider(ctx) })
}

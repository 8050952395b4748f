package fleet

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/issuer"
)

const (
	// ledgerMaxAge is how old a ledger may be before a request causes it to be read again.
	ledgerMaxAge = time.Second
	// readTimeout is how long a request waits for that read. It then gets what was read before.
	readTimeout = time.Second
	// firstReadTimeout is for an issuer whose ledger has never been read. It also gives IAM its time to object.
	firstReadTimeout = 4 * time.Second
	// unknownNameRate limits the reads per second that anyone can cause by asking for names which no Cluster has.
	unknownNameRate = 10
)

// A documentServer serves each member from its ledger, which it reads on demand. So a restart waits for no pass,
// and a Cluster that is paused, moving or no longer labelled keeps its issuer.
type documentServer struct {
	fleet *Fleet
	// basePath is the part of every member's URL before its NAMESPACE/NAME.
	basePath     string
	isCluster    func(kube.ObjectName) bool
	unknownNames *rate.Limiter
	// issuers maps a Cluster's name to its *servedIssuer.
	issuers sync.Map
}

func newDocumentServer(fleet *Fleet, base issuer.Issuer, isCluster func(kube.ObjectName) bool) *documentServer {
	return &documentServer{
		fleet: fleet, basePath: base.Path() + "/", isCluster: isCluster, unknownNames: rate.NewLimiter(unknownNameRate, unknownNameRate),
	}
}

func (s *documentServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, isMembersPath := s.memberOf(r.URL.Path)
	if !isMembersPath {
		http.NotFound(w, r)
		return
	}
	served := s.lookUp(name)
	if served == nil && !s.isCluster(name) && !s.unknownNames.Allow() {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests for unknown issuers", http.StatusTooManyRequests)
		return
	}
	if served == nil {
		served = s.open(r.Context(), name)
	}
	if served == nil {
		http.NotFound(w, r)
		return
	}
	served.refresh(r.Context())
	served.parts.HTTPS.Handler.ServeHTTP(w, r)
}

func (s *documentServer) memberOf(path string) (kube.ObjectName, bool) {
	below, isBelowBase := strings.CutPrefix(path, s.basePath)
	namespace, rest, _ := strings.Cut(below, "/")
	name, _, hasDocument := strings.Cut(rest, "/")
	candidate := kube.ObjectName{Namespace: namespace, Name: name}
	if !isBelowBase || !hasDocument {
		return candidate, false
	}
	if s.lookUp(candidate) != nil { // Validating a name is slow, and this one has been validated before.
		return candidate, true
	}
	_, err := kube.ParseObjectName(candidate.String())
	return candidate, err == nil
}

// lookUp returns nil for a name that nobody has asked for yet.
func (s *documentServer) lookUp(name kube.ObjectName) *servedIssuer {
	stored, _ := s.issuers.Load(name)
	served, _ := stored.(*servedIssuer)
	return served
}

// open returns nil, and keeps nothing, for a name that has neither a Cluster nor a ledger with keys.
func (s *documentServer) open(ctx context.Context, name kube.ObjectName) *servedIssuer {
	parts, err := s.fleet.readOnlyParts(ctx, name)
	if err != nil {
		return nil
	}
	served := &servedIssuer{parts: parts, providerRetries: rate.Sometimes{Interval: time.Minute}}
	if !s.isCluster(name) {
		served.refresh(ctx)
		if !parts.Keeper.IsServing() {
			return nil
		}
	}
	s.issuers.LoadOrStore(name, served)
	return s.lookUp(name)
}

// shareRevocations gives a member's pass the revocations that the server knows, as only a pass can put them back into the ledger.
func (s *documentServer) shareRevocations(name kube.ObjectName, pass *state.Memory) {
	served := s.lookUp(name)
	if served == nil {
		return
	}
	if known, isKnown := served.parts.Keeper.Memory.Ledger(); isKnown {
		pass.AddRevocationsOf(known)
	}
}

// invalidate has the next request read the ledger.
func (s *documentServer) invalidate(name kube.ObjectName) {
	if served := s.lookUp(name); served != nil {
		served.readAt.Store(nil)
	}
}

// forget drops a former member from memory. One that has only lost its label keeps its keys there, in case the store goes down.
func (s *documentServer) forget(name kube.ObjectName, wasDeleted bool) {
	if served := s.lookUp(name); served != nil && (wasDeleted || !served.parts.Keeper.IsServing()) {
		s.issuers.Delete(name)
	}
}

// A servedIssuer is one member's documents.
type servedIssuer struct {
	parts *setup.Parts
	// readAt is when the last read of the ledger began. It is nil if the ledger is known to have changed since.
	readAt atomic.Pointer[time.Time]
	// reading is closed when the read that is under way ends. It is nil between reads.
	reading atomic.Pointer[chan struct{}]
	hasRead atomic.Bool
	// providerRetries spaces the calls to an IAM that did not answer at the first read.
	providerRetries rate.Sometimes
}

// refresh has all requests share one read of the ledger.
func (s *servedIssuer) refresh(ctx context.Context) {
	if readAt := s.readAt.Load(); readAt == nil || time.Since(*readAt) > ledgerMaxAge {
		s.startRead(context.WithoutCancel(ctx))
	}
	done := s.reading.Load()
	if done == nil {
		return
	}
	timeout := readTimeout
	if !s.hasRead.Load() {
		timeout = firstReadTimeout
	}
	select {
	case <-*done:
	case <-ctx.Done():
	case <-time.After(timeout):
	}
}

// startRead does nothing while a read is under way.
func (s *servedIssuer) startRead(ctx context.Context) {
	done := make(chan struct{})
	isFirst := s.reading.CompareAndSwap(nil, &done)
	if !isFirst {
		return
	}
	s.readAt.Store(new(time.Now()))
	go func() {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		s.parts.Keeper.FollowReadOnly(ctx)
		s.hasRead.Store(true)
		s.reading.Store(nil)
		close(done)
		s.providerRetries.Do(func() { s.parts.Keeper.RetrySilentProvider(ctx) })
	}()
}

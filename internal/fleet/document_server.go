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
	// readTimeout is how long a request waits for that read. After that, the request gets the keys from the previous read.
	readTimeout = time.Second
	// firstReadTimeout replaces readTimeout for a ledger that has never been read.
	// It is longer because the first read also asks IAM whether the provider's tags show the ledger to be out of date.
	firstReadTimeout = 4 * time.Second
	// backgroundReadTimeout ends a read that goes on after its requests have stopped waiting.
	backgroundReadTimeout = 10 * time.Second
	// unknownNameRate limits the reads per second that anyone can cause by asking for names which no Cluster has.
	unknownNameRate = 10
)

// A documentServer serves each member's discovery document and JWKS from the member's ledger, which it reads on demand.
// It therefore needs no pass after a restart, and it goes on serving a Cluster that is paused, moving or no longer labelled.
type documentServer struct {
	fleet *Fleet
	// basePath is the part of every member's URL before its NAMESPACE/NAME.
	basePath string
	// isCluster reports whether the controller watches a Cluster of that name.
	isCluster          func(kube.ObjectName) bool
	unknownNameLimiter *rate.Limiter
	// issuers maps a Cluster's name to its *servedIssuer.
	issuers sync.Map
}

func newDocumentServer(fleet *Fleet, base issuer.Issuer, isCluster func(kube.ObjectName) bool) *documentServer {
	return &documentServer{
		fleet:              fleet,
		basePath:           base.Path() + "/",
		isCluster:          isCluster,
		unknownNameLimiter: rate.NewLimiter(unknownNameRate, unknownNameRate),
	}
}

func (s *documentServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, isMemberPath := s.memberOf(r.URL.Path)
	if !isMemberPath {
		http.NotFound(w, r)
		return
	}
	served := s.lookUp(name)
	if served == nil {
		mayRead := s.isCluster(name) || s.unknownNameLimiter.Allow()
		if !mayRead {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "too many requests for unknown issuers", http.StatusTooManyRequests)
			return
		}
		served = s.open(r.Context(), name)
	}
	if served == nil {
		http.NotFound(w, r)
		return
	}
	served.refresh(r.Context())
	served.parts.HTTPS.Handler.ServeHTTP(w, r)
}

// memberOf returns the member in a path of the form BASE/NAMESPACE/NAME/DOCUMENT, and false for any other path.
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

// open begins to serve a member. It returns nil for a name that has neither a Cluster nor a ledger with keys,
// and stores nothing for it, so that requests for made-up names cannot fill the memory.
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

// shareRevocations tells a member's pass of the revocations that the server has read.
// If the ledger has since been restored from a backup, only a pass can write them back.
func (s *documentServer) shareRevocations(name kube.ObjectName, passMemory *state.Memory) {
	served := s.lookUp(name)
	if served == nil {
		return
	}
	if known, isKnown := served.parts.Keeper.Memory.Ledger(); isKnown {
		passMemory.AddRevocationsOf(known)
	}
}

// invalidate makes the next request read the member's ledger again.
func (s *documentServer) invalidate(name kube.ObjectName) {
	if served := s.lookUp(name); served != nil {
		served.readAt.Store(nil)
	}
}

// forget drops a former member from memory.
// A Cluster that has only lost its label is still served, so its keys stay in memory in case the store goes down.
func (s *documentServer) forget(name kube.ObjectName, wasDeleted bool) {
	served := s.lookUp(name)
	if served != nil && (wasDeleted || !served.parts.Keeper.IsServing()) {
		s.issuers.Delete(name)
	}
}

// A servedIssuer holds one member's documents, and keeps them in step with its ledger.
type servedIssuer struct {
	parts *setup.Parts
	// readAt is when the last read of the ledger began. It is nil if the ledger is known to have changed since.
	readAt atomic.Pointer[time.Time]
	// reading is closed when the read that is under way ends. It is nil between reads.
	reading atomic.Pointer[chan struct{}]
	// hasRead is whether any read has ended.
	hasRead atomic.Bool
	// providerRetries limits how often IAM is asked again, if it did not answer during the first read.
	providerRetries rate.Sometimes
}

// refresh reads the ledger if the last read is too old, and waits briefly for the result. Concurrent requests share one read.
func (s *servedIssuer) refresh(ctx context.Context) {
	readAt := s.readAt.Load()
	if readAt == nil || time.Since(*readAt) > ledgerMaxAge {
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

// startRead reads the ledger in the background, unless a read is under way already.
func (s *servedIssuer) startRead(ctx context.Context) {
	done := make(chan struct{})
	isFirst := s.reading.CompareAndSwap(nil, &done)
	if !isFirst {
		return
	}
	s.readAt.Store(new(time.Now()))
	go func() {
		ctx, cancel := context.WithTimeout(ctx, backgroundReadTimeout)
		defer cancel()
		s.parts.Keeper.FollowReadOnly(ctx)
		s.hasRead.Store(true)
		s.reading.Store(nil)
		close(done)
		s.providerRetries.Do(func() { s.parts.Keeper.ReadProviderTagsIfUnknown(ctx) })
	}()
}

package lab

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// A Fault is a way for one call to go wrong.
type Fault string

// These are the faults that a FaultInjector can cause.
const (
	ServerError Fault = "500"
	Throttling  Fault = "throttling"
	Timeout     Fault = "timeout"
	// Reset drops the connection after the call has taken effect.
	Reset Fault = "reset"
	// StaleRead repeats the last response that differs from the current one, if there was one.
	StaleRead          Fault = "stale"
	ExpiredCredentials Fault = "expired"
)

// AllFaults returns every kind of fault.
func AllFaults() []Fault {
	return []Fault{ServerError, Throttling, Timeout, Reset, StaleRead, ExpiredCredentials}
}

// sdkAttempts is how often a refusal is repeated, so that an SDK's own retries do not hide it.
const sdkAttempts = 3

// A FaultInjector records the calls to an Account or through an APIProxy, and can make one of them fail.
type FaultInjector struct {
	// Name normalizes a call's name, so that the name is the same in every test.
	Name func(string) string

	mu      sync.Mutex
	answers map[string][]*httptest.ResponseRecorder
	counts  map[string]int
	calls   []string
	target  string
	fault   Fault
	// failing names the call that fails another refusals times.
	failing  string
	refusals int
	fired    bool
	after    func()
}

// Inject makes the call named target fail. The target is a name that Calls has returned, or "" for none. The function
// after runs when each call has taken effect. Inject forgets the calls so far, but keeps their responses for StaleRead.
func (s *FaultInjector) Inject(target string, fault Fault, after func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
	s.counts = nil
	s.target = target
	s.fault = fault
	s.after = after
}

// Calls returns the calls so far. Each name ends with a number that tells equal calls apart.
func (s *FaultInjector) Calls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Fired reports whether the target has been called.
func (s *FaultInjector) Fired() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fired
}

func (s *FaultInjector) faultFor(name string) (Fault, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[string]int{}
	}
	s.counts[name]++
	call := fmt.Sprint(name, " ", s.counts[name])
	s.calls = append(s.calls, call)
	if call == s.target {
		s.fired = true
		s.failing = name
		s.refusals = 1
		if s.fault == ServerError || s.fault == Throttling {
			s.refusals = sdkAttempts
		}
	}
	if name != s.failing || s.refusals == 0 {
		return "", s.after
	}
	s.refusals--
	return s.fault, s.after
}

// handle serves one call, or injects the fault. It calls refuse for the faults whose form depends on the service. A nil
// FaultInjector only serves.
func (s *FaultInjector) handle(name string, w http.ResponseWriter, r *http.Request, refuse func(Fault), serve func(http.ResponseWriter)) {
	if s == nil {
		serve(w)
		return
	}
	name = s.Name(name)
	fault, after := s.faultFor(name)
	switch fault {
	case ServerError, Throttling, ExpiredCredentials:
		refuse(fault)
		return
	case Timeout:
		<-r.Context().Done()
		return
	}

	answer := httptest.NewRecorder()
	serve(answer)
	if after != nil {
		after()
	}
	older := s.remember(name, answer)
	if fault == StaleRead {
		answer = older
	}
	if fault == Reset {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	fmt.Fprint(w, answer.Body.String())
}

func (s *FaultInjector) remember(name string, answer *httptest.ResponseRecorder) (older *httptest.ResponseRecorder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	older = answer
	for _, earlier := range s.answers[name] {
		if earlier.Body.String() != answer.Body.String() {
			older = earlier
		}
	}
	if s.answers == nil {
		s.answers = map[string][]*httptest.ResponseRecorder{}
	}
	s.answers[name] = append(s.answers[name], answer)
	return older
}

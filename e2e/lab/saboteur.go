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

// The faults.
const (
	ServerError Fault = "500"
	Throttling  Fault = "throttling"
	Timeout     Fault = "timeout"
	// Reset drops the connection after the call has taken effect.
	Reset Fault = "reset"
	// StaleRead repeats the last answer that differs from today's, if there was one.
	StaleRead          Fault = "stale"
	ExpiredCredentials Fault = "expired"
)

// Faults returns them all.
func Faults() []Fault {
	return []Fault{ServerError, Throttling, Timeout, Reset, StaleRead, ExpiredCredentials}
}

// sdkAttempts is how often a refusal is repeated, so that an SDK's own retries do not hide it.
const sdkAttempts = 3

// A Saboteur sees the calls to an Account and through a Door, and spoils one.
type Saboteur struct {
	// Name makes a call's name the same in every test.
	Name func(string) string

	mu      sync.Mutex
	answers map[string][]*httptest.ResponseRecorder
	counts  map[string]int
	calls   []string
	target  string
	fault   Fault
	// spoiling is the call that is refused that many more times.
	spoiling string
	refusals int
	struck   bool
	after    func()
}

// Aim forgets the calls so far, but not their answers. target is one that Calls
// has returned, or "". after runs when each call has taken effect.
func (s *Saboteur) Aim(target string, fault Fault, after func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls, s.counts, s.target, s.fault, s.after = nil, nil, target, fault, after
}

// Calls names each call by what it is, and by how many like it came before.
func (s *Saboteur) Calls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// HasStruck reports whether the target has been called.
func (s *Saboteur) HasStruck() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.struck
}

func (s *Saboteur) faultFor(name string) (Fault, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[string]int{}
	}
	s.counts[name]++
	call := fmt.Sprint(name, " ", s.counts[name])
	s.calls = append(s.calls, call)
	if call == s.target {
		s.struck, s.spoiling, s.refusals = true, name, 1
		if s.fault == ServerError || s.fault == Throttling {
			s.refusals = sdkAttempts
		}
	}
	if name != s.spoiling || s.refusals == 0 {
		return "", s.after
	}
	s.refusals--
	return s.fault, s.after
}

// handle takes refuse for the faults whose form depends on the service. A nil Saboteur only serves.
func (s *Saboteur) handle(name string, w http.ResponseWriter, r *http.Request, refuse func(Fault), serve func(http.ResponseWriter)) {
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
	if older := s.remember(name, answer); fault == StaleRead {
		answer = older
	}
	if fault == Reset {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	fmt.Fprint(w, answer.Body.String())
}

func (s *Saboteur) remember(name string, answer *httptest.ResponseRecorder) (older *httptest.ResponseRecorder) {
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

package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/irsad/irsad/keys"
)

// samples is how often an address is asked where the replicas behind it cannot be.
const samples = 5

// An Answer is what one API server said, or why it did not.
type Answer struct {
	URL  string
	Keys keys.Set
	Err  error

	uid    string
	client *Client
}

// A Survey is one round of asking every API server for its keys.
type Survey struct {
	// Front holds the answers of the kubeconfig's address, which may be a load
	// balancer's: one, or several if replicas could not be asked.
	Front    []Answer
	Replicas []Answer
	// Unchecked says why Replicas is empty.
	Unchecked string
	// AreReplicasSilent is whether that is for want of an answer, and not of a list of them.
	AreReplicasSilent bool
	// UID is that of kube-system, if it was asked for and could be read.
	UID string

	// named is whether the user listed the replicas, rather than the cluster.
	named bool
}

// Glance is Survey without the proof that all servers are one cluster's. It is
// good only for noticing a change.
func (c *Client) Glance(ctx context.Context) Survey { return c.survey(ctx, false) }

// Survey asks the kubeconfig's address, and each replica that can be found and reached.
func (c *Client) Survey(ctx context.Context) Survey { return c.survey(ctx, true) }

func (c *Client) survey(ctx context.Context, identify bool) Survey {
	s := Survey{named: len(c.options.Replicas) > 0}
	var group sync.WaitGroup
	if s.named {
		group.Go(func() { s.Replicas = c.askReplicas(ctx, c.options.Replicas, identify) })
	}
	front := c.ask(ctx, identify)
	group.Wait()
	s.Front = []Answer{front}

	if !s.named && front.Err == nil {
		urls, err := c.findReplicas(ctx)
		if err != nil {
			s.Unchecked, s.AreReplicasSilent = err.Error(), IsTransient(err)
		}
		s.Replicas = c.askReplicas(ctx, urls, identify)
	}
	s.excludeStrangers()
	if !s.named && len(s.Replicas) > 0 && len(answered(s.Replicas)) == 0 {
		s.Replicas, s.Unchecked, s.AreReplicasSilent = nil, s.Replicas[0].Err.Error(), true
	}
	if front.Err == nil && (len(s.Replicas) == 0 || len(answered(s.Replicas)) < len(s.Replicas)) {
		s.Front = append(s.Front, c.sample(ctx)...)
	}
	return s
}

func (c *Client) ask(ctx context.Context, identify bool) Answer {
	a := Answer{client: c}
	if a.Keys, a.Err = c.keys(ctx); a.Err == nil && identify {
		a.uid, a.Err = c.uid(ctx)
	}
	a.URL = c.Place().Server
	return a
}

// sample stops at a failure, as each may take the whole timeout.
func (c *Client) sample(ctx context.Context) (answers []Answer) {
	for len(answers) < samples-1 && len(answered(answers)) == len(answers) {
		answers = append(answers, c.ask(closingConnection(ctx), false))
	}
	return answers
}

// excludeStrangers keeps out the keys of a cluster that merely shares this one's CA and credentials.
func (s *Survey) excludeStrangers() {
	all := s.Answered()
	if len(all) == 0 {
		return
	}
	s.UID = all[0].uid
	if !slices.ContainsFunc(all, func(a Answer) bool { return a.uid != s.UID }) {
		return
	}
	for i, replica := range s.Replicas {
		// With the kubeconfig's server down, nothing says which of them is right.
		if replica.Err == nil && (replica.uid != s.UID || s.Front[0].Err != nil) {
			s.Replicas[i].Err = fmt.Errorf("the API servers are not all of one cluster: %s has the kube-system UID %q; check --api-server and --context", replica.URL, replica.uid)
		}
	}
	if s.Front[0].Err != nil {
		s.UID = ""
	}
}

func answered(answers []Answer) []Answer {
	return slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return a.Err != nil })
}

// Answered returns the answers that came.
func (s Survey) Answered() []Answer { return answered(slices.Concat(s.Front, s.Replicas)) }

// Keys returns the union of all answers.
func (s Survey) Keys() (keys.Set, error) {
	var all []keys.Key
	for _, a := range s.Answered() {
		all = append(all, a.Keys.Keys()...)
	}
	return keys.NewSet(all...)
}

// Failures returns the errors of the servers that the user named.
func (s Survey) Failures() (failures []error) {
	required := s.Front[:min(1, len(s.Front))]
	if s.named {
		required = slices.Concat(required, s.Replicas)
	}
	for _, a := range required {
		if a.Err != nil && !slices.ContainsFunc(failures, func(err error) bool { return err.Error() == a.Err.Error() }) {
			failures = append(failures, a.Err)
		}
	}
	return failures
}

// Doubt joins the errors of all servers. While there is one, a key may be out of sight.
func (s Survey) Doubt() error {
	var errs []error
	for _, a := range slices.Concat(s.Front, s.Replicas) {
		errs = append(errs, a.Err)
	}
	return errors.Join(errs...)
}

// Servers returns an answer for each server that can be told apart: the replicas,
// and each answer of the kubeconfig's address that none of them gave.
func (s Survey) Servers() []Answer {
	servers := answered(s.Replicas)
	for _, a := range answered(s.Front) {
		if !slices.ContainsFunc(servers, func(other Answer) bool { return other.Keys.Equal(a.Keys) }) {
			servers = append(servers, a)
		}
	}
	return servers
}

// Disagreement says which servers list other keys than the rest, or is "".
func (s Survey) Disagreement() string {
	var camps [][]Answer
	for _, a := range s.Servers() {
		if i := slices.IndexFunc(camps, func(camp []Answer) bool { return camp[0].Keys.Equal(a.Keys) }); i >= 0 {
			camps[i] = append(camps[i], a)
		} else {
			camps = append(camps, []Answer{a})
		}
	}
	if len(camps) < 2 {
		return ""
	}
	// The odd one out comes first, and the text is the same whichever answered first.
	slices.SortFunc(camps, func(a, b []Answer) int {
		if len(a) != len(b) {
			return len(a) - len(b)
		}
		return strings.Compare(a[0].Keys.String(), b[0].Keys.String())
	})
	parts := make([]string, len(camps))
	for i, camp := range camps {
		parts[i] = s.describe(camp)
	}
	return strings.Join(parts, ", but ")
}

func (s Survey) describe(camp []Answer) string {
	names := make([]string, len(camp))
	for i, a := range camp {
		names[i] = s.Name(a)
	}
	verb := " lists "
	if len(camp) > 1 {
		verb = " list "
	}
	return strings.Join(names, " and ") + verb + camp[0].Keys.String()
}

// Name returns what a person would call the server that gave an answer.
func (s Survey) Name(a Answer) string {
	if a.client == s.Front[0].client && (len(s.Replicas) > 0 || len(s.Servers()) > 1) {
		return "a server behind " + a.URL
	}
	return a.URL
}

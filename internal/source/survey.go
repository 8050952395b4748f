package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/keys"
)

// A Survey is one round of asking every API server for its keys.
type Survey struct {
	// ViaKubeconfig holds the answers from the kubeconfig's address, which may be a load balancer's.
	// There is one answer, or several samples if the replicas could not all be asked directly.
	ViaKubeconfig []Answer
	Replicas      []Answer
	// AreReplicasNamed is whether the user listed the replicas, in which case each must answer.
	AreReplicasNamed bool
	// NoReplicasReason says why Replicas is empty.
	NoReplicasReason string
	// AreReplicasSilent is whether Replicas is empty because the replicas, or the list of them, could not be reached.
	// It is false if the cluster publishes no such list.
	AreReplicasSilent bool
	// UID is the UID of kube-system, if it could be read.
	UID string
}

// An Answer is what one API server said, or why it said nothing.
type Answer struct {
	URL  string
	Keys keys.Set
	Err  error
	// IsReplica is false for an answer from the kubeconfig's address.
	IsReplica bool
	// Server sends further requests to the API server that answered.
	Server Server
}

// A Server is one API server, or whichever a load balancer chooses.
type Server interface {
	// RequestToken returns a short-lived token. Its error wraps kube.ErrNoToken if irsad may not have one.
	RequestToken(ctx context.Context, account kube.ObjectName, audience string) (string, error)
}

// Successful returns the answers that have no error.
func Successful(answers []Answer) []Answer {
	return slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return a.Err != nil })
}

// All returns the answers of the kubeconfig's address, and then those of the replicas.
func (s Survey) All() []Answer { return slices.Concat(s.ViaKubeconfig, s.Replicas) }

// HasAnswer reports whether any server answered.
func (s Survey) HasAnswer() bool { return len(Successful(s.All())) > 0 }

// Keys returns the union of all answers. It fails if two servers have different keys under one ID.
func (s Survey) Keys() (keys.Set, error) {
	var all []keys.Key
	for _, answer := range Successful(s.All()) {
		all = append(all, answer.Keys.Keys()...)
	}
	return keys.NewSet(all...)
}

// Err joins the errors of all servers. If it is not nil, a server that failed may have a key that Keys lacks.
func (s Survey) Err() error {
	var errs []error
	for _, answer := range s.All() {
		errs = append(errs, answer.Err)
	}
	return errors.Join(errs...)
}

// namedFailures returns the distinct errors of the servers that the user named: each --api-server, and the kubeconfig's address.
// Only the first answer from that address counts, as the others are extra samples.
func (s Survey) namedFailures() (failures []error) {
	named := s.ViaKubeconfig[:min(1, len(s.ViaKubeconfig))]
	if s.AreReplicasNamed {
		named = slices.Concat(named, s.Replicas)
	}
	for _, answer := range named {
		if answer.Err != nil && !slices.ContainsFunc(failures, func(err error) bool { return err.Error() == answer.Err.Error() }) {
			failures = append(failures, answer.Err)
		}
	}
	return failures
}

// Servers returns one answer for each server that can be told apart: every replica that answered,
// and each answer from the kubeconfig's address that no replica gave.
func (s Survey) Servers() []Answer {
	servers := Successful(s.Replicas)
	for _, answer := range Successful(s.ViaKubeconfig) {
		if !slices.ContainsFunc(servers, func(other Answer) bool { return other.Keys.Equal(answer.Keys) }) {
			servers = append(servers, answer)
		}
	}
	return servers
}

// ServerName returns what a person would call the server that gave an answer.
func (s Survey) ServerName(answer Answer) string {
	if !answer.IsReplica && (len(s.Replicas) > 0 || len(s.Servers()) > 1) {
		return "a server behind " + answer.URL
	}
	return answer.URL
}

// ServersListing divides the names of the servers that answered by whether they list key.
func (s Survey) ServersListing(key keys.Key) (listing, lacking []string) {
	for _, server := range s.Servers() {
		if server.Keys.Has(key) {
			listing = append(listing, s.ServerName(server))
		} else {
			lacking = append(lacking, s.ServerName(server))
		}
	}
	return slices.Compact(listing), slices.Compact(lacking)
}

// Disagreement says which servers list other keys than the rest. It is "" if all agree.
func (s Survey) Disagreement() string {
	var groups [][]Answer
	for _, answer := range s.Servers() {
		i := slices.IndexFunc(groups, func(group []Answer) bool { return group[0].Keys.Equal(answer.Keys) })
		if i < 0 {
			groups = append(groups, []Answer{answer})
		} else {
			groups[i] = append(groups[i], answer)
		}
	}
	if len(groups) < 2 {
		return ""
	}
	// The odd one out comes first, and the text is the same whichever server answered first.
	slices.SortFunc(groups, func(a, b []Answer) int {
		return cmp.Or(len(a)-len(b), strings.Compare(a[0].Keys.String(), b[0].Keys.String()))
	})
	parts := make([]string, len(groups))
	for i, group := range groups {
		parts[i] = s.describeGroup(group)
	}
	return strings.Join(parts, ", but ")
}

func (s Survey) describeGroup(group []Answer) string {
	names := make([]string, len(group))
	for i, answer := range group {
		names[i] = s.ServerName(answer)
	}
	verb := " lists "
	if len(group) > 1 {
		verb = " list "
	}
	return strings.Join(names, " and ") + verb + group[0].Keys.String()
}

package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// A view is one look at every source.
type view struct {
	ledger.Sighting
	taken bool
	// seen is the keys of all sources together, unless clash says why they cannot be.
	seen    keys.Set
	clash   error
	answers []answer
	survey  client.Survey
	// clusterAnswered is about the kubeconfig's address, through which all else is done.
	clusterAnswered bool
	// fileErr and clusterErr are those of the sources that failed.
	fileErr, clusterErr error
	// replicaDoubt is why none answered, of replicas that have answered before.
	replicaDoubt error
}

type answer struct {
	source string
	keys   keys.Set
}

// addSurvey takes the keys of every server that answered, though others did not.
func (v *view) addSurvey(survey client.Survey, hasFiles bool) {
	v.survey, v.clusterAnswered = survey, survey.Front[0].Err == nil
	union, clash := survey.Keys()
	v.FromCluster, v.ClusterUID = union, survey.UID
	v.clusterErr = errors.Join(survey.Failures()...)
	switch {
	case survey.AreReplicasSilent:
		v.Replicas = ledger.NoneAnswered
	case slices.ContainsFunc(survey.Replicas, func(a client.Answer) bool { return a.Err == nil }):
		v.Replicas = ledger.SomeAnswered
	}
	switch {
	case clash != nil:
		v.clusterErr = fmt.Errorf("the API servers: %w", clash)
	case union.Len() > 0:
		v.answers = slices.Insert(v.answers, 0, answer{apiServerSource, union})
	case v.clusterErr == nil && !hasFiles:
		v.clusterErr = errors.New("the API server has no JWKS endpoint, which is so while its --service-account-issuer is not an https URL; pass its --service-account-key-file as --key")
	}
}

// narrow leaves only the keys that count.
func (v *view) narrow(s ledger.Sighting) {
	v.Sighting = s
	if v.clash == nil {
		v.seen, _ = s.Keys() // Fewer keys cannot clash.
	}
}

// dropCluster is for an API server that failed while it was being proven. It then counts as one that did not answer.
func (v *view) dropCluster(cause error) {
	s := v.Sighting
	s.FromCluster, s.ClusterUID, s.Complete = keys.Set{}, "", false
	v.narrow(s)
	v.clusterErr, v.clusterAnswered = cause, false
}

func (v view) err() error {
	if v.clash != nil {
		return fmt.Errorf("the key files and the API server: %w", v.clash)
	}
	return errors.Join(v.fileErr, v.clusterErr)
}

// sourcesOf names single servers only where they differ.
func (v view) sourcesOf(key keys.Key) []string {
	sources := []string{}
	for _, a := range v.answers {
		if a.keys.Has(key) {
			sources = append(sources, a.source)
		}
	}
	if listing, lacking := v.serversBy(key); len(lacking) > 0 && len(v.survey.Replicas) > 0 {
		sources = append(sources, listing...)
	}
	return sources
}

// serversBy sorts the API servers that answered by whether they list key.
func (v view) serversBy(key keys.Key) (listing, lacking []string) {
	for _, server := range v.survey.Servers() {
		if name := v.survey.Name(server); server.Keys.Has(key) {
			listing = append(listing, name)
		} else {
			lacking = append(lacking, name)
		}
	}
	return slices.Compact(listing), slices.Compact(lacking)
}

func (v view) String() string {
	if len(v.answers) == 0 {
		return "no source"
	}
	parts := make([]string, len(v.answers))
	for i, a := range v.answers {
		parts[i] = fmt.Sprintf("%d from %s", a.keys.Len(), a.source)
		if a.source == apiServerSource {
			parts[i] += " (" + v.describeReplicas() + ")"
		}
	}
	return strings.Join(parts, ", ")
}

func (v view) describeReplicas() string {
	if len(v.survey.Replicas) == 0 {
		return "replicas not checked: " + v.survey.Unchecked
	}
	answered := slices.DeleteFunc(slices.Clone(v.survey.Replicas), func(a client.Answer) bool { return a.Err != nil })
	return fmt.Sprintf("%d of %d replicas answered", len(answered), len(v.survey.Replicas))
}

func (v view) warnings() []Warning {
	var warnings []Warning
	if odd := v.survey.Disagreement(); odd != "" {
		warnings = append(warnings, Warning{ServersDisagree, "the API servers hold different keys: " + odd + ". All of these keys count, but a server refuses the tokens of a key that it lacks; unless a roll is under way, give all the same --service-account-key-file"})
	}
	if doubt := errors.Join(v.survey.Doubt(), v.replicaDoubt); doubt != nil && v.clusterErr == nil {
		warnings = append(warnings, Warning{ServerSilent, fmt.Sprintf("some API servers were not checked, and no key is retired until they are (%s); open the way to them, or list the servers with --api-server", strings.ReplaceAll(doubt.Error(), "\n", "; "))})
	}
	for _, key := range v.FromFiles.Without(v.FromCluster).Keys() {
		where := fmt.Sprintf("key %s from %s", key.ID(), strings.Join(v.sourcesOf(key), ", "))
		switch {
		case v.clusterAnswered:
			warnings = append(warnings, Warning{UnlistedKey, "no API server lists the " + where + "; whoever holds it can take every role, so stop passing it unless the cluster signs with it or is about to"})
		case key.ID() != key.Fingerprint():
			warnings = append(warnings, Warning{UnlistedKey, "the " + where + " would have the ID " + key.Fingerprint() + " at kube-apiserver; unless an external signer chose its ID, remove its \"kid\""})
		}
	}
	return warnings
}

func (v view) describeCluster(place client.Place) *Cluster {
	described := &Cluster{Context: place.Context, Server: place.Server, UID: v.ClusterUID, ReplicasUnchecked: v.survey.Unchecked}
	for _, a := range v.survey.Replicas {
		replica := Replica{URL: a.URL, KeyIDs: []string{}}
		if a.Err != nil {
			replica.Error = a.Err.Error()
		} else {
			replica.KeyIDs = idsOf(a.Keys)
		}
		described.Replicas = append(described.Replicas, replica)
	}
	return described
}

func idsOf(set keys.Set) []string {
	ids := []string{}
	for _, key := range set.Keys() {
		ids = append(ids, key.ID())
	}
	return ids
}

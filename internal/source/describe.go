package source

import (
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/keys"
)

// A ClusterStatus says which cluster was asked. It is part of the JSON of a pass.
type ClusterStatus struct {
	Context string `json:"context,omitempty"`
	Server  string `json:"server"`
	UID     string `json:"uid,omitempty"`
	// SigningIssuer is the "iss" of new tokens, if the API server says.
	SigningIssuer string `json:"signing_issuer,omitempty"`
	// Replicas are the API servers that were asked one by one. If there are none, ReplicasUnchecked says why.
	Replicas          []ReplicaStatus `json:"replicas,omitempty"`
	ReplicasUnchecked string          `json:"replicas_not_checked,omitempty"`
}

// A ReplicaStatus is one API server's answer.
type ReplicaStatus struct {
	URL    string   `json:"url"`
	KeyIDs []string `json:"kids"`
	Error  string   `json:"error,omitempty"`
}

// DescribeCluster returns nil if the sources have no cluster.
func (s Sources) DescribeCluster(view View) *ClusterStatus {
	if s.Cluster == nil {
		return nil
	}
	connection := s.Cluster.Connection()
	status := &ClusterStatus{
		Context: connection.Context, Server: connection.Server, UID: view.ClusterUID, ReplicasUnchecked: view.Survey.NoReplicasReason,
	}
	for _, answer := range view.Survey.Replicas {
		status.Replicas = append(status.Replicas, describeReplica(answer))
	}
	return status
}

func describeReplica(answer Answer) ReplicaStatus {
	replica := ReplicaStatus{URL: answer.URL, KeyIDs: []string{}}
	if answer.Err != nil {
		replica.Error = answer.Err.Error()
		return replica
	}
	for _, key := range answer.Keys.Keys() {
		replica.KeyIDs = append(replica.KeyIDs, key.ID())
	}
	return replica
}

// Step returns the step "keys" of a pass.
func (v View) Step() plan.Step {
	parts := make([]string, len(v.listings))
	for i, listing := range v.listings {
		parts[i] = fmt.Sprintf("%d from %s", listing.keys.Len(), listing.source)
		if listing.source == APIServerName {
			parts[i] += " (" + v.Survey.describeReplicas() + ")"
		}
	}
	if len(parts) == 0 {
		parts = []string{"no source"}
	}
	return plan.Step{Name: plan.StepKeys, Status: plan.OK, Detail: strings.Join(parts, ", "), Err: v.Err()}
}

func (s Survey) describeReplicas() string {
	if len(s.Replicas) == 0 {
		return "replicas not checked: " + s.NoReplicasReason
	}
	return fmt.Sprintf("%d of %d replicas answered", len(Successful(s.Replicas)), len(s.Replicas))
}

// Warn reports sources that disagree with each other, and API servers that could not be asked.
func (v View) Warn(recorder *plan.Recorder) {
	if disagreement := v.Survey.Disagreement(); disagreement != "" {
		recorder.Warnf(plan.ServersDisagree, "the API servers hold different keys: %s. irsad publishes all of them, "+
			"but a server rejects tokens signed with a key that it lacks. Unless a roll is under way, "+
			"give every server the same --service-account-key-file", disagreement)
	}
	if silence := errors.Join(v.Survey.Err(), v.MissingReplicas); silence != nil && v.ClusterErr == nil {
		recorder.Warnf(plan.ServerSilent, "some API servers were not checked, and no key is retired until they are (%s). "+
			"Let irsad reach them, or list the servers with --api-server", strings.ReplaceAll(silence.Error(), "\n", "; "))
	}
	for _, key := range v.FromFiles.Without(v.FromCluster).Keys() {
		v.warnOfUnlisted(recorder, key)
	}
}

func (v View) warnOfUnlisted(recorder *plan.Recorder, key keys.Key) {
	name := fmt.Sprintf("key %s from %s", key.ID(), strings.Join(v.SourcesOf(key), ", "))
	switch {
	case v.ClusterAnswered:
		recorder.Warnf(plan.UnlistedKey, "no API server lists the %s. Whoever holds it can assume every role, "+
			"so stop passing it unless the cluster signs with it or is about to", name)
	case key.ID() != key.Fingerprint():
		recorder.Warnf(plan.UnlistedKey, "the %s would have the ID %s at kube-apiserver. "+
			"Unless an external signer chose its ID, remove its \"kid\"", name, key.Fingerprint())
	}
}

// WarnOfUnused reports a key file that --distro found on the node, and that the API server does not use.
func (v View) WarnOfUnused(recorder *plan.Recorder, unused keys.Set) {
	if unused.Len() == 0 {
		return
	}
	recorder.Warnf(plan.UnusedKeyFile, "the API server uses none of the keys in %s (%s), so irsad ignores that file. "+
		"To publish keys while the API server is down, pass its --service-account-key-file as --key",
		strings.Join(v.SourcesOf(unused.Keys()[0]), ", "), unused)
}

package capi

import "github.com/irsad/irsad/internal/owner"

// A State sums up the condition of a Cluster's issuer in one word.
type State string

// The states.
const (
	Ready State = "ready"
	// Published means that the first node can start: everything is done, except what requires the workload cluster's API server.
	Published State = "published"
	Retrying  State = "retrying"
	// NeedsPerson means that a step has failed in a way that retrying will not fix.
	NeedsPerson State = "needs-person"
	Paused      State = "paused"
	// Excluded means that the Cluster has the label, but is in a namespace that gets no issuers.
	Excluded   State = "excluded"
	Unmanaged  State = "unmanaged"
	Destroying State = "destroying"
)

// States returns every State.
func States() []State {
	return []State{Ready, Published, Retrying, NeedsPerson, Paused, Excluded, Unmanaged, Destroying}
}

// A Report holds the values of irsad's annotations on a Cluster. A tenant can edit them, so irsad never acts on them.
type Report struct {
	IssuerURL, ProviderARN string
	State                  State
	// Failing lists the IDs of the failed steps, separated by commas.
	// Their errors go into Events instead, because an error's text may change with each retry.
	Failing string
}

const (
	providerAnnotation = "irsad.dev/provider-arn"
	stateAnnotation    = "irsad.dev/state"
	failingAnnotation  = "irsad.dev/failing"
)

func reportFromAnnotations(annotations map[string]string) Report {
	return Report{
		IssuerURL:   annotations[owner.Issuer],
		ProviderARN: annotations[providerAnnotation],
		State:       State(annotations[stateAnnotation]),
		Failing:     annotations[failingAnnotation],
	}
}

// annotationsPatch returns the report for a JSON merge patch, in which null removes an annotation.
func (r Report) annotationsPatch() map[string]*string {
	nilIfEmpty := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	return map[string]*string{
		owner.Issuer:       nilIfEmpty(r.IssuerURL),
		providerAnnotation: nilIfEmpty(r.ProviderARN),
		stateAnnotation:    nilIfEmpty(string(r.State)),
		failingAnnotation:  nilIfEmpty(r.Failing),
	}
}

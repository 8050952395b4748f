package capi

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/owner"
)

// A State is a member's, in one word.
type State string

// The states.
const (
	Ready State = "ready"
	// Published is ready for the first node: all is done but what needs the cluster itself.
	Published   State = "published"
	Retrying    State = "retrying"
	NeedsPerson State = "needs-person"
	Paused      State = "paused"
	// Excluded has the label, in a namespace that gets no issuers.
	Excluded   State = "excluded"
	Unmanaged  State = "unmanaged"
	Destroying State = "destroying"
)

// States returns them all.
func States() []State {
	return []State{Ready, Published, Retrying, NeedsPerson, Paused, Excluded, Unmanaged, Destroying}
}

// A Report is irsad's annotations on a Cluster. A tenant can edit them, so irsad never acts on them.
type Report struct {
	IssuerURL, ProviderARN string
	State                  State
	// Failing lists steps, with commas. Their errors are in Events, as those may differ at each try.
	Failing string
}

const (
	providerAnnotation = "irsad.dev/provider-arn"
	stateAnnotation    = "irsad.dev/state"
	failingAnnotation  = "irsad.dev/failing"
)

func reportOf(annotations map[string]string) Report {
	return Report{IssuerURL: annotations[owner.Issuer], ProviderARN: annotations[providerAnnotation], State: State(annotations[stateAnnotation]), Failing: annotations[failingAnnotation]}
}

type metadataPatch struct {
	// UID and ResourceVersion are conditions.
	UID             string             `json:"uid"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Finalizers      []string           `json:"finalizers,omitzero"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

func (m *Management) patch(ctx context.Context, c *Cluster, metadata metadataPatch) error {
	metadata.UID = c.UID
	patch, err := json.Marshal(struct {
		Metadata metadataPatch `json:"metadata"`
	}{metadata})
	if err != nil {
		return err
	}
	return m.Client.MergePatch(ctx, m.clusters().In(c.Name.Namespace), c.Name.Name, patch)
}

func (r Report) annotations() map[string]*string {
	orNone := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	return map[string]*string{
		owner.Issuer: orNone(r.IssuerURL), providerAnnotation: orNone(r.ProviderARN), stateAnnotation: orNone(string(r.State)), failingAnnotation: orNone(r.Failing),
	}
}

// Annotate writes nothing if the Cluster says so already.
func (m *Management) Annotate(ctx context.Context, c *Cluster, report Report) error {
	if report == c.Report {
		return nil
	}
	return m.patch(ctx, c, metadataPatch{Annotations: report.annotations()})
}

// Hold adds the finalizer. Like Release, it fails if the Cluster has changed since it was read, as a patch replaces the whole list.
func (m *Management) Hold(ctx context.Context, c *Cluster) error {
	if c.HasFinalizer {
		return nil
	}
	return m.patch(ctx, c, metadataPatch{ResourceVersion: c.version, Finalizers: append(slices.Clip(c.finalizers), Finalizer)})
}

// Release removes the finalizer, with a last report.
func (m *Management) Release(ctx context.Context, c *Cluster, report Report) error {
	others := slices.DeleteFunc(append([]string{}, c.finalizers...), func(name string) bool { return name == Finalizer })
	return m.patch(ctx, c, metadataPatch{ResourceVersion: c.version, Finalizers: others, Annotations: report.annotations()})
}

// Record attaches an Event to a Cluster.
func (m *Management) Record(ctx context.Context, c *Cluster, event client.Event) error {
	subject := corev1.ObjectReference{APIVersion: strings.TrimPrefix(m.clusters().API, "/apis/"), Kind: "Cluster", Namespace: c.Name.Namespace, Name: c.Name.Name, UID: types.UID(c.UID)}
	return m.Client.RecordOn(ctx, subject, event, "")
}

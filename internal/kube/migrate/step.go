// Package migrate finds the one next safe step in moving a cluster's API servers to
// a new issuer, and writes it as an installer's configuration. It changes nothing.
package migrate

import (
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/keys"
)

// A Step is what a migration is waiting for.
type Step string

// The steps, in order, and the three that are outside that order.
const (
	Accept  Step = "accept"
	Publish Step = "publish"
	Sign    Step = "sign"

	Done Step = "done"
	// MendKeys holds a migration while one server refuses the key that another signs with.
	MendKeys Step = "mend-keys"
	// Create is for a cluster that does not exist yet.
	Create Step = "create"
)

// Steps returns those that a migration goes through.
func Steps() []Step { return []Step{Accept, Publish, Sign} }

// evidence is one look at the servers and the issuer.
type evidence struct {
	Options
	Servers []serverState
	Pods    []client.ServerPod
	// Sampled says why the servers could be asked only through one address, if so.
	Sampled string
	// ControlPlaneNodes is 0 where they cannot be counted.
	ControlPlaneNodes int

	Published keys.Set
	FetchErr  error
}

// A position is where a migration stands.
type position struct {
	step Step
	// pending names what has yet to take the step.
	pending []string
	// flags take the step, and back undo it. Either may have no issuers, for none.
	flags, back Flags
}

// locate returns the first step that is not shown to be done. At least one server has answered.
func (e evidence) locate() position {
	if e.Installer == distro.Managed {
		return position{step: Done}
	}
	before, accepting, signing := e.stages()
	signOld := e.names(func(s serverState) bool { return s.Fresh.Issuer != e.Issuer })
	lacking, unrolled := e.lacking(signing), lists.Union(signOld, e.silent(), e.podsSigningOld())

	switch unpublished := e.unpublished(); {
	case len(e.keyRefusals()) > 0:
		return position{step: MendKeys}
	case len(lacking) > 0 && len(signOld) > 0:
		return position{Accept, lists.Union(lacking, e.silent()), accepting, before}
	case len(lacking) > 0: // all sign already, so what is missing comes back behind the new issuer
		return position{step: Sign, pending: lists.Union(lacking, e.silent()), flags: signing}
	case len(unpublished) > 0 && e.anySignsNew():
		return position{step: Publish, pending: unpublished, back: accepting}
	case len(unpublished) > 0:
		return position{step: Publish, pending: unpublished}
	case len(unrolled) > 0:
		return position{Sign, unrolled, signing, accepting}
	}
	return position{step: Done, back: accepting}
}

// stages returns the flags before the rolls and after each, but none that are not safe to go back to.
func (e evidence) stages() (before, accepting, signing Flags) {
	old, ours, audiences := e.oldIssuers(), []string{e.Issuer}, e.audiences()
	if !e.anySignsNew() {
		before = Flags{old, audiences}
	}
	if len(old) > 0 {
		accepting = Flags{lists.Union(old, ours), audiences}
	}
	return before, accepting, Flags{lists.Union(ours, old), audiences}
}

func (e evidence) anySignsNew() bool {
	return slices.ContainsFunc(e.answered(), func(s serverState) bool { return s.Fresh.Issuer == e.Issuer })
}

// lacking names what is not shown to accept all of f.
func (e evidence) lacking(f Flags) []string {
	if e.Installer == distro.OpenShift { // its operator has one setting, and keeps the former issuer itself
		return nil
	}
	names := e.names(func(s serverState) bool { return !e.takes(s, f) })
	if slices.ContainsFunc(e.answered(), func(s serverState) bool { return s.Fresh.Issuer != e.Issuer }) {
		names = lists.Union(names, e.unproven())
	}
	if !e.anySignsNew() { // later, a silent server is one that the second roll is restarting
		names = lists.Union(names, e.silent())
	}
	return names
}

func (e evidence) podsSigningOld() (names []string) {
	for _, pod := range e.Pods {
		if pod.Issuers[0] != e.Issuer {
			names = append(names, "pod kube-system/"+pod.Name)
		}
	}
	return names
}

// takes reports whether a server accepts all of f, and has no audience beyond it. It may
// lack the new issuer as an audience, which only comes with leaving --api-audiences unset.
func (e evidence) takes(s serverState, f Flags) bool {
	return len(lists.Without(f.Issuers, s.Accepts...)) == 0 && len(lists.Without(s.Fresh.Audiences, f.Audiences...)) == 0 &&
		len(lists.Without(lists.Without(f.Audiences, e.Issuer), s.Fresh.Audiences...)) == 0 && !e.hasOnlyAWSAudiences(s)
}

func (e evidence) answered() []serverState {
	return slices.DeleteFunc(slices.Clone(e.Servers), func(s serverState) bool { return s.Err != nil })
}

func (e evidence) name(s serverState) string {
	if e.Sampled != "" {
		return "a server behind " + s.Server
	}
	return s.Server
}

func (e evidence) names(pick func(serverState) bool) (names []string) {
	for _, s := range e.answered() {
		if pick(s) {
			names = append(names, e.name(s))
		}
	}
	return lists.Union(names)
}

func (e evidence) silent() (names []string) {
	for _, s := range e.Servers {
		if s.Err != nil {
			names = append(names, e.name(s)+" (no answer)")
		}
	}
	return names
}

// unproven returns the signs of a server that was not asked, and that may refuse the new issuer.
func (e evidence) unproven() (signs []string) {
	for _, pod := range e.Pods {
		if !slices.Contains(pod.Issuers, e.Issuer) {
			signs = append(signs, "pod kube-system/"+pod.Name+" (its flags lack the new issuer; if its node is gone, delete it)")
		}
	}
	const otherwise = "name each with --api-server, or check each yourself and pass --assume-rolled"
	switch {
	case e.AssumeRolled:
	case e.Sampled != "":
		signs = append(signs, "any server that was not reached: "+otherwise)
	case !e.ServersNamed && len(e.Servers) < e.ControlPlaneNodes:
		signs = append(signs, fmt.Sprintf("a server that is down, as %d of %d control-plane nodes have one up: %s", len(e.Servers), e.ControlPlaneNodes, otherwise))
	}
	return signs
}

// unpublished says why STS could not verify a token of every server.
func (e evidence) unpublished() (reasons []string) {
	if e.FetchErr != nil {
		return []string{e.FetchErr.Error()}
	}
	for _, name := range e.names(func(s serverState) bool { return !s.Fresh.VerifiesWith(e.Published) }) {
		reasons = append(reasons, "the published JWKS lacks the key that "+name+" signs with")
	}
	return reasons
}

package migrate

import (
	"slices"

	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
)

// A Step is what a migration is waiting for.
type Step string

// The steps of a migration, in order.
const (
	// Accept is the first roll, after which every server accepts the new issuer as well as the old one.
	Accept Step = "accept"
	// Publish waits until the new issuer's URL serves the keys that the servers sign with.
	Publish Step = "publish"
	// Sign is the second roll, after which every server signs with the new issuer.
	Sign Step = "sign"
)

// The values of Step that are outside that order.
const (
	Done Step = "done"
	// FixKeys stops a migration while one server refuses the key that another signs with.
	FixKeys Step = "mend-keys"
	// Create is for a cluster that does not exist yet.
	Create Step = "create"
)

// Steps returns the steps that a migration goes through, in order.
func Steps() []Step { return []Step{Accept, Publish, Sign} }

// progress is where a migration stands.
type progress struct {
	step Step
	// pending names the servers, or gives the reasons, for which the step is not done yet.
	pending []string
	// flags take the step, and rollback undoes it. Either has no issuers if there is nothing to set.
	flags, rollback Flags
}

// nextStep returns the first step that the evidence does not show to be done. At least one server must have answered.
func (e evidence) nextStep() progress {
	if e.Installer == distro.Managed {
		return progress{step: Done}
	}
	original, accepting, signing := e.stageFlags()
	notAccepting := e.notAccepting(signing)
	unpublished := e.unpublishedReasons()
	notSigning := lists.Union(e.namesWhere(e.signsWithOld), e.unanswered(), e.podsSigningWithOld())

	switch {
	case len(e.keyRefusals()) > 0:
		return progress{step: FixKeys}
	case e.isDestroyed && e.anySignsWithNew():
		return progress{step: Done, rollback: accepting}
	case e.isDestroyed:
		return progress{step: Done}
	case len(notAccepting) > 0 && e.anySignsWithOld():
		return progress{step: Accept, pending: lists.Union(notAccepting, e.unanswered()), flags: accepting, rollback: original}
	case len(notAccepting) > 0:
		// Every server signs with the new issuer already, so the missing issuer or audience is added behind that one.
		return progress{step: Sign, pending: lists.Union(notAccepting, e.unanswered()), flags: signing}
	case len(unpublished) > 0 && e.anySignsWithNew():
		return progress{step: Publish, pending: unpublished, rollback: accepting}
	case len(unpublished) > 0:
		return progress{step: Publish, pending: unpublished}
	case len(notSigning) > 0:
		return progress{step: Sign, pending: notSigning, flags: signing, rollback: accepting}
	}
	return progress{step: Done, rollback: accepting}
}

// stageFlags returns the flags before the migration, after the first roll and after the second.
// The flags of a stage that it is not safe to go back to are empty.
func (e evidence) stageFlags() (original, accepting, signing Flags) {
	oldIssuers := e.oldIssuers()
	newIssuer := []string{e.Issuer}
	audiences := e.wantedAudiences()
	if !e.anySignsWithNew() {
		original = Flags{Issuers: oldIssuers, Audiences: audiences}
	}
	if len(oldIssuers) > 0 {
		accepting = Flags{Issuers: lists.Union(oldIssuers, newIssuer), Audiences: audiences}
	}
	return original, accepting, Flags{Issuers: lists.Union(newIssuer, oldIssuers), Audiences: audiences}
}

// notAccepting names the servers that are not shown to accept all the issuers and audiences of wanted.
func (e evidence) notAccepting(wanted Flags) []string {
	if e.Installer == distro.OpenShift {
		return nil // OpenShift has a single setting, and its operator keeps the old issuer accepted.
	}
	names := e.namesWhere(func(s serverState) bool { return !e.accepts(s, wanted) })
	if e.anySignsWithOld() {
		names = lists.Union(names, e.unverifiedServers())
	}
	// Once the second roll has begun, a server that does not answer is one that the roll is restarting.
	if !e.anySignsWithNew() {
		names = lists.Union(names, e.unanswered())
	}
	return names
}

// accepts reports whether a server accepts every issuer of wanted, and has the same audiences.
// It may lack the new issuer as an audience, which a server has only if --api-audiences is left unset.
func (e evidence) accepts(server serverState, wanted Flags) bool {
	return containsAll(server.acceptedIssuers, wanted.Issuers) &&
		containsAll(wanted.Audiences, server.token.Audiences) &&
		containsAll(server.token.Audiences, lists.Without(wanted.Audiences, e.Issuer)) &&
		!e.hasOnlyAWSAudiences(server)
}

func containsAll(list, items []string) bool { return len(lists.Without(items, list...)) == 0 }

func (e evidence) podsSigningWithOld() (names []string) {
	for _, pod := range e.mirrorPods {
		if pod.Issuers[0] != e.Issuer {
			names = append(names, "pod kube-system/"+pod.Name)
		}
	}
	return names
}

// unverifiedServers describes the servers that irsad could not ask, and that may still refuse the new issuer.
func (e evidence) unverifiedServers() (servers []string) {
	for _, pod := range e.mirrorPods {
		if !slices.Contains(pod.Issuers, e.Issuer) {
			servers = append(servers, "pod kube-system/"+pod.Name+" (its flags lack the new issuer; if its node is gone, delete this pod)")
		}
	}
	if e.AssumeRolled {
		return servers
	}
	down := e.cluster.DescribeDownServers(len(e.servers))
	switch {
	case e.samplingReason != "":
		servers = append(servers, "any server that was not reached: name each with --api-server, or check each yourself and pass --assume-rolled")
	case !e.ServersNamed && down != "":
		servers = append(servers, down)
	}
	return servers
}

// unpublishedReasons says why STS could not verify every server's tokens through the new issuer. It is empty if STS could.
func (e evidence) unpublishedReasons() (reasons []string) {
	if e.fetchErr != nil {
		return []string{e.fetchErr.Error()}
	}
	for _, name := range e.namesWhere(func(s serverState) bool { return !s.token.IsSignedByAny(e.published) }) {
		reasons = append(reasons, "the published JWKS lacks the key that "+name+" signs with")
	}
	hasWrongID := func(s serverState) bool {
		return s.token.IsSignedByAny(e.published) && !s.token.VerifiesWith(e.published)
	}
	for _, name := range e.namesWhere(hasWrongID) {
		reasons = append(reasons, "the published JWKS has the key that "+name+" signs with, but under the wrong kid")
	}
	return reasons
}

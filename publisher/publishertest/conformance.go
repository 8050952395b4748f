// Package publishertest tests implementations of publisher.Publisher, with no cluster and no network.
//
// Start with [Run], the conformance suite that every implementation must pass. A host's own tests use a [Driver] to run passes.
package publishertest

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
)

// Run checks the contract of publisher.Publisher and publisher.Site, as far as it applies to the Publisher's Mode.
// Each call of newHost must return a Host that has published nothing yet, and that shares nothing with the earlier ones.
//
// Each check runs in a testing/synctest bubble, so that a Publisher's pauses take no time. A Host must therefore use no socket.
func Run(t *testing.T, newHost func(*testing.T) Host) {
	t.Helper()
	mode := newHost(t).Publisher.Facts().Mode
	for _, check := range checks {
		if !slices.Contains(check.modes, mode) {
			continue
		}
		t.Run(check.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { check.run(newChecker(t, newHost(t))) })
		})
	}
}

var (
	anyMode        = []publisher.Mode{publisher.Stored, publisher.Served, publisher.External}
	storedOrServed = []publisher.Mode{publisher.Stored, publisher.Served}
	storedOnly     = []publisher.Mode{publisher.Stored}
	externalOnly   = []publisher.Mode{publisher.External}
)

var checks = []struct {
	name  string
	modes []publisher.Mode
	run   func(checker)
}{
	{"facts", anyMode, checker.facts},
	{"locate", anyMode, checker.locate},
	{"dry run", anyMode, checker.dryRun},
	{"second plan", anyMode, checker.secondPlan},
	{"publish", storedOrServed, checker.publish},
	{"ledger first", storedOrServed, checker.ledgerFirst},
	{"amendment", storedOrServed, checker.amendment},
	{"stalled writer", storedOrServed, checker.stalledWriter},
	{"hosted keys", storedOnly, checker.hostedKeys},
	{"unclaimed", storedOnly, checker.unclaimed},
	{"repair", storedOnly, checker.repair},
	{"adoption", storedOnly, checker.adoption},
	{"never writes", externalOnly, checker.neverWrites},
	{"emptying", storedOrServed, checker.emptying},
	{"stalled first writer after emptying", storedOnly, checker.stalledFirstWriterAfterEmptying},
	{"teardown dry run", anyMode, checker.teardownDryRun},
	{"teardown leaves other files", anyMode, checker.teardownLeavesOtherFiles},
	{"second teardown", anyMode, checker.secondTeardown},
	{"teardown with no ledger", anyMode, checker.teardownWithNoLedger},
}

// A checker is one subtest with its own Host.
type checker struct {
	testing.TB
	*Driver
	mode publisher.Mode
}

func newChecker(tb testing.TB, host Host) checker {
	tb.Helper()
	return checker{TB: tb, Driver: NewDriver(tb, host), mode: host.Publisher.Facts().Mode}
}

// facts checks the interfaces that a pass asserts once it knows the Mode.
func (c checker) facts() {
	if c.Publisher.Facts().Place == "" {
		c.Error("Facts has no Place, so a teardown could not tell that the issuer has moved")
	}
	if _, isServer := c.Publisher.(publisher.Server); isServer != (c.mode == publisher.Served) {
		c.Errorf("implementing Server is %t, with the Mode %d", isServer, c.mode)
	}
	site := c.Read()
	if _, isVerifier := site.(publisher.Verifier); isVerifier != (c.mode == publisher.External) {
		c.Errorf("implementing Verifier is %t, with the Mode %d", isVerifier, c.mode)
	}
	if isStored := site.Hosted().IsStored; isStored != (c.mode == publisher.Stored) {
		c.Errorf("IsStored is %t, with the Mode %d", isStored, c.mode)
	}
}

func (c checker) locate() {
	c.MustApply(NewKeys())
	for _, hints := range []publisher.Hints{{Configured: c.Location()}, {Configured: c.Location(), Ledger: c.Ledger(), Site: c.Read()}} {
		c.WantNoWrite(func() {
			if got, err := c.Publisher.Locate(c.Context(), hints); err != nil || got != c.Location() {
				c.Errorf("Locate returned %v (%v), want the configured %v", got, err, c.Location())
			}
		})
	}
}

// dryRun checks that Read and Plan write nothing, and that the plan lists what a real run then changes.
func (c checker) dryRun() {
	for range 2 { // The first round creates the issuer, and the second changes its keys.
		set := NewKeys()
		var planned plan.Report
		c.WantNoWrite(func() { planned = c.MustSucceed(c.DryRun(set)) })
		c.wantSameChanges(planned, c.MustApply(set))
	}
}

func (c checker) secondPlan() {
	for range 2 {
		set := NewKeys()
		c.MustApply(set)
		c.WantNoWrite(func() {
			report := c.MustApply(set)
			c.wantNoChanges(report)
			if len(report.Warnings) > 0 {
				c.Errorf("a pass with nothing to do has the warnings %v", report.Warnings)
			}
		})
	}
}

func (c checker) publish() {
	c.WantNoPublicKey()
	oldKey := testkeys.New()
	newKey := testkeys.New()
	for _, set := range []keys.Set{testkeys.Set(oldKey), testkeys.Set(oldKey, newKey), testkeys.Set(newKey)} {
		c.WantStatus(c.MustApply(set), plan.StepDocuments, plan.Changed)
		c.WantPublicKeys(set)
	}
	if c.mode == publisher.Stored && !c.Ledger().Seals(c.Stored(c.Issuer.JWKSPath())) {
		c.Error("the stored JWKS lacks the ledger's seal")
	}
}

// ledgerFirst stops a pass just before it writes the ledger. A key that the ledger lacks must not be public then.
func (c checker) ledgerFirst() {
	recorded := NewKeys()
	c.MustApply(recorded)
	c.MustSucceed(c.runHostSteps(c.Plan(plan.NewRecorder(nil), NewKeys()).Before))
	c.WantPublicKeys(recorded)
}

// amendment checks that a revocation or a rotation changes the keys, and has no step that could fail for another reason.
func (c checker) amendment() {
	c.MustApply(NewKeys())
	c.IsAmendment = true
	amended := NewKeys()
	report := c.MustApply(amended)
	c.WantPublicKeys(amended)
	for _, name := range []plan.StepName{plan.StepAccess, plan.StepCloudFront, plan.StepCA, plan.StepCertificate} {
		c.WantStatus(report, name, "")
	}
}

// stalledWriter leaves out the stalled pass's write of the ledger, so that only the host's own conditions can stop it.
func (c checker) stalledWriter() {
	for range 2 { // The first round races to create the documents, and the second to update them.
		stalled := c.Plan(plan.NewRecorder(nil), NewKeys())
		latest := NewKeys()
		c.MustApply(latest)
		report := c.runHostSteps(stalled.After)
		if c.mode == publisher.Stored {
			c.wantConflict(report)
		}
		c.WantPublicKeys(latest)
	}
}

func (c checker) hostedKeys() {
	if hosted := c.Read().Hosted(); hosted.Exists || hosted.Where == "" {
		c.Errorf("before the first pass, got Exists %t and Where %q", hosted.Exists, hosted.Where)
	}
	set := NewKeys()
	c.MustApply(set)
	hosted := c.Read().Hosted()
	if !hosted.Exists || hosted.IsNameFree || !hosted.Keys.Equal(set) || !bytes.Equal(hosted.Data, c.Stored(c.Issuer.JWKSPath())) {
		c.Errorf("after publishing %q, got %+v", set, hosted)
	}
	c.Write(c.Issuer.JWKSPath(), []byte("<html>"))
	if hosted := c.Read().Hosted(); !hosted.Exists || hosted.Unreadable == nil {
		c.Errorf("for a file that is no JWKS, got Exists %t and Unreadable %v", hosted.Exists, hosted.Unreadable)
	}
}

func (c checker) unclaimed() {
	site := c.Read()
	if err := site.CheckUnclaimed(c.Context()); err != nil {
		c.Errorf("with no JWKS, CheckUnclaimed returned %v", err)
	}
	c.Write(c.Issuer.JWKSPath(), issuer.JWKS(NewKeys()))
	if err := site.CheckUnclaimed(c.Context()); !plan.IsConflict(err) {
		c.Errorf("after a JWKS has appeared, CheckUnclaimed returned %v, want a conflict", err)
	}
}

func (c checker) repair() {
	set := NewKeys()
	c.MustApply(set)
	jwksPath := c.Issuer.JWKSPath()
	redirected := testkeys.Must(issuer.New(c.Issuer.URL(), "other-keys.json")).Discovery()
	for _, damage := range []struct {
		name  string
		cause func()
		// warns is whether the host must warn of a foreign key. The pass itself warns of the keys in a JWKS.
		warns bool
	}{
		{"a deleted JWKS", func() { c.Delete(jwksPath) }, false},
		{"a JWKS with another key", func() { c.Write(jwksPath, issuer.JWKS(NewKeys())) }, false},
		{"an unreadable JWKS", func() { c.Write(jwksPath, []byte("{")) }, false},
		{"a deleted discovery document", func() { c.Delete(issuer.DiscoveryPath) }, false},
		{"a discovery document that links to other keys", func() { c.Write(issuer.DiscoveryPath, redirected) }, true},
	} {
		c.Log("repairing", damage.name)
		damage.cause()
		report := c.MustApply(set)
		c.WantStatus(report, plan.StepDocuments, plan.Changed)
		c.WantPublicKeys(set)
		if report.Warns(plan.ForeignKey) != damage.warns {
			c.Errorf("for %s, got the warnings %v", damage.name, report.Warnings)
		}
	}
}

// adoption checks that another tool's documents are replaced only with consent, and are never deleted afterwards.
func (c checker) adoption() {
	set := NewKeys()
	c.Write(c.Issuer.JWKSPath(), issuer.JWKS(set))
	c.Write(issuer.DiscoveryPath, append(c.Issuer.Discovery(), "\n\n"...))
	c.WantNoWrite(func() { c.WantStatus(c.Apply(set), plan.StepDocuments, plan.Failed) })

	c.Adopt = true
	c.MustApply(set)
	c.WantPublicKeys(set)
	c.mustDestroy()
	c.WantNoPublicKey()
	if c.Stored(issuer.DiscoveryPath) == nil {
		c.Error("the teardown deleted an adopted discovery document")
	}
}

func (c checker) neverWrites() {
	pass := c.Plan(plan.NewRecorder(nil), NewKeys())
	steps := slices.Concat(pass.Before, pass.After, pass.Site.PlanEmptying(c.Ledger().Destroy()))
	c.wantNoChanges(plan.Report{Steps: steps})
}

// emptying runs before Dismantle, which could hide a key by closing access.
func (c checker) emptying() {
	c.MustApply(NewKeys())
	recorder := plan.NewRecorder(nil)
	c.Empty(recorder)
	c.MustSucceed(recorder.Report())
	c.WantNoPublicKey()
	if left := c.Read().Hosted().Keys; left.Len() > 0 {
		c.Errorf("the host still stores the keys %q", left)
	}
	if c.Stored(issuer.DiscoveryPath) != nil {
		c.Error("the discovery document is still stored")
	}
}

// stalledFirstWriterAfterEmptying is why an empty JWKS must stay: a writer that saw no JWKS could otherwise create one again.
func (c checker) stalledFirstWriterAfterEmptying() {
	stalled := c.Plan(plan.NewRecorder(nil), NewKeys())
	c.MustApply(NewKeys())
	c.Empty(plan.NewRecorder(nil))
	c.wantConflict(c.runHostSteps(stalled.After))
	c.WantNoPublicKey()
}

func (c checker) teardownDryRun() {
	c.MustApply(NewKeys())
	var planned plan.Report
	c.WantNoWrite(func() {
		recorder := plan.NewDryRun()
		if err := c.Publisher.BeginTeardown(c.Context(), recorder, publisher.TeardownOptions{}); err != nil {
			c.Fatalf("BeginTeardown: %v", err)
		}
		planned = c.MustSucceed(c.Destroy(recorder, publisher.TeardownOptions{}))
	})
	c.wantSameChanges(planned, c.mustDestroy())
}

func (c checker) teardownLeavesOtherFiles() {
	c.MustApply(NewKeys())
	otherPaths := []string{"index.html", ".well-known/security.txt", "other-cluster/" + c.Issuer.JWKSPath()}
	for _, path := range otherPaths {
		c.Write(path, []byte(path))
	}
	c.mustDestroy()
	for _, path := range otherPaths {
		if got := c.Stored(path); string(got) != path {
			c.Errorf("after the teardown, %s holds %q", path, got)
		}
	}
	if err := c.Publisher.CheckRemovable(c.Context(), c.Location()); err == nil {
		c.Error("CheckRemovable allows deleting a place that holds other files")
	}
}

func (c checker) secondTeardown() {
	c.MustApply(NewKeys())
	c.mustDestroy()
	c.WantNoWrite(func() { c.wantNoChanges(c.mustDestroy()) })
}

// teardownWithNoLedger stands for settings that lead to the host but to no ledger. Nothing then shows the documents to be irsad's.
func (c checker) teardownWithNoLedger() {
	c.MustApply(NewKeys())
	recorder := plan.NewRecorder(nil)
	c.WantNoWrite(func() {
		if err := c.Publisher.Dismantle(c.Context(), recorder, publisher.Teardown{Location: c.Location()}); err != nil {
			c.Errorf("Dismantle: %v", err)
		}
	})
	if len(recorder.Kept()) == 0 {
		c.Error("Dismantle does not tell the user what stays")
	}
}

func (c checker) mustDestroy() plan.Report {
	c.Helper()
	return c.MustSucceed(c.Destroy(plan.NewRecorder(nil), publisher.TeardownOptions{}))
}

func (c checker) runHostSteps(steps []plan.Step) plan.Report {
	recorder := plan.NewRecorder(nil)
	runSteps(c.Context(), recorder, steps)
	return recorder.Report()
}

func (c checker) wantConflict(report plan.Report) {
	c.Helper()
	if err := report.Step(plan.StepDocuments).Err; !plan.IsConflict(err) {
		c.Errorf("a stale write of the documents returned %v, want a conflict", err)
	}
}

func (c checker) wantNoChanges(report plan.Report) {
	c.Helper()
	if changes := listChanges(report); len(changes) > 0 {
		c.Errorf("got the changes %q, want none", changes)
	}
}

func (c checker) wantSameChanges(dryRun, realRun plan.Report) {
	c.Helper()
	if !slices.Equal(listChanges(dryRun), listChanges(realRun)) {
		c.Errorf("the dry run listed %q, but the real run made %q", listChanges(dryRun), listChanges(realRun))
	}
}

func listChanges(report plan.Report) (changes []string) {
	for _, change := range report.Changes() {
		changes = append(changes, string(change.Action)+" "+change.Resource+" "+change.Name)
	}
	return changes
}

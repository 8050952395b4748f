package publishertest

import (
	"context"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/external"
	"github.com/irsad/irsad/publisher/folder"
)

var testIssuer = testkeys.Must(issuer.New("https://oidc.example.com/prod", "keys.json"))

// A fault is one way to break the contract.
type fault string

const (
	noFault                   fault = ""
	claimsToServe             fault = "claims to serve"
	locatesElsewhere          fault = "locates the issuer elsewhere"
	writesInRead              fault = "writes in Read"
	writesInPlan              fault = "writes in Plan"
	alwaysHasAChange          fault = "always has a change"
	neverUpdates              fault = "never updates the documents"
	writesBeforeLedger        fault = "writes the JWKS before the ledger"
	checksAccessInAmendment   fault = "checks access in an amendment"
	writesUnconditionally     fault = "writes unconditionally"
	hidesUnreadableJWKS       fault = "hides that the JWKS is unreadable"
	alwaysUnclaimed           fault = "always seems unclaimed"
	writesOnlyForNewKeys      fault = "writes only when the ledger's keys change"
	adoptsWithoutConsent      fault = "adopts without consent"
	forgetsAdoption           fault = "forgets an adoption"
	externalHasAChange        fault = "is external, and has a change"
	neverEmpties              fault = "never empties the JWKS"
	deletesJWKS               fault = "deletes the JWKS"
	dismantlesInDryRun        fault = "dismantles in a dry run"
	deletesEverything         fault = "deletes everything"
	alwaysRemovable           fault = "always seems removable"
	alwaysEmptiesAgain        fault = "always empties again"
	deletesDocumentsOfUnknown fault = "deletes documents that no ledger names"
)

// caughtBy names the check that must catch each fault.
var caughtBy = map[fault]string{
	claimsToServe:             "facts",
	locatesElsewhere:          "locate",
	writesInRead:              "dry run",
	writesInPlan:              "dry run",
	alwaysHasAChange:          "second plan",
	neverUpdates:              "publish",
	writesBeforeLedger:        "ledger first",
	checksAccessInAmendment:   "amendment",
	writesUnconditionally:     "stalled writer",
	hidesUnreadableJWKS:       "hosted keys",
	alwaysUnclaimed:           "unclaimed",
	writesOnlyForNewKeys:      "repair",
	adoptsWithoutConsent:      "adoption",
	forgetsAdoption:           "adoption",
	externalHasAChange:        "never writes",
	neverEmpties:              "emptying",
	deletesJWKS:               "stalled first writer after emptying",
	dismantlesInDryRun:        "teardown dry run",
	deletesEverything:         "teardown leaves other files",
	alwaysRemovable:           "teardown leaves other files",
	alwaysEmptiesAgain:        "second teardown",
	deletesDocumentsOfUnknown: "teardown with no ledger",
}

func TestEachCheckCatchesABrokenPublisher(t *testing.T) {
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			var faults int
			for fault, name := range caughtBy {
				if name != check.name {
					continue
				}
				faults++
				if !fails(t, check.run, newBrokenHost(t, fault)) {
					t.Errorf("the check passes for a publisher that %s", fault)
				}
			}
			if faults == 0 {
				t.Error("no broken publisher shows that this check can fail; add a fault to caughtBy")
			}
		})
	}
}

// This shows that it is the faults that fail the checks, and not the wrapper that injects them.
func TestTheWrapperConformsWithNoFault(t *testing.T) {
	Run(t, func(t *testing.T) Host {
		t.Helper()
		return newBrokenHost(t, noFault)
	})
}

// A failureRecorder is a test whose failure does not fail the real one.
type failureRecorder struct {
	testing.TB
	hasFailed bool
}

func (r *failureRecorder) Error(...any)          { r.hasFailed = true }
func (r *failureRecorder) Errorf(string, ...any) { r.hasFailed = true }
func (r *failureRecorder) Fatalf(string, ...any) {
	r.hasFailed = true
	runtime.Goexit()
}

func fails(t *testing.T, check func(checker), host Host) bool {
	t.Helper()
	recorder := &failureRecorder{TB: t}
	var done sync.WaitGroup
	done.Go(func() { check(newChecker(recorder, host)) }) // Fatalf ends the goroutine that calls it.
	done.Wait()
	return recorder.hasFailed
}

func newBrokenHost(t *testing.T, fault fault) Host {
	t.Helper()
	dir := Dir(t.TempDir())
	inFolder := folder.New(string(dir))
	broken := brokenPublisher{Publisher: inFolder, fault: fault, dir: dir}
	switch fault {
	case externalHasAChange:
		broken.Publisher = external.Publisher{}
	case writesUnconditionally:
		document := inFolder.Document
		inFolder.Document = func(path string) store.Document { return unconditionalDocument{document(path)} }
	}
	return Host{Publisher: broken, Issuer: testIssuer, Storage: dir, Get: func(path string) []byte { return testkeys.Must(dir.Read(path)) }}
}

type unconditionalDocument struct{ store.Document }

func (d unconditionalDocument) Swap(ctx context.Context, _ store.Snapshot, data []byte) error {
	return store.Put(ctx, d.Document, data)
}

// A brokenPublisher is a correct Publisher with one fault.
type brokenPublisher struct {
	publisher.Publisher
	fault fault
	dir   Dir
}

func (p brokenPublisher) Facts() publisher.Facts {
	facts := p.Publisher.Facts()
	if p.fault == claimsToServe {
		facts.Mode = publisher.Served
	}
	return facts
}

func (p brokenPublisher) Locate(ctx context.Context, hints publisher.Hints) (publisher.Location, error) {
	if p.fault == locatesElsewhere {
		return publisher.Location{}, nil
	}
	return p.Publisher.Locate(ctx, hints)
}

func (p brokenPublisher) Read(ctx context.Context, recorder *plan.Recorder, at publisher.Location) (publisher.Site, error) {
	site, err := p.Publisher.Read(ctx, recorder, at)
	if p.fault == writesInRead {
		err = p.dir.Write("probe", nil)
	}
	return brokenSite{Site: site, fault: p.fault, dir: p.dir}, err
}

func (p brokenPublisher) CheckRemovable(ctx context.Context, at publisher.Location) error {
	if p.fault == alwaysRemovable {
		return nil
	}
	return p.Publisher.CheckRemovable(ctx, at)
}

func (p brokenPublisher) Dismantle(ctx context.Context, recorder *plan.Recorder, teardown publisher.Teardown) error {
	err := p.Publisher.Dismantle(ctx, recorder, teardown)
	switch {
	case p.fault == dismantlesInDryRun:
		return p.dir.Write("dismantled", nil)
	case p.fault == deletesEverything:
		return os.RemoveAll(string(p.dir))
	case p.fault == deletesDocumentsOfUnknown && teardown.Ledger.ID == "":
		return p.dir.Delete(issuer.DiscoveryPath)
	}
	return err
}

type brokenSite struct {
	publisher.Site
	fault fault
	dir   Dir
}

func stepThatDoes(do func() error) plan.Step {
	change := plan.Change{Action: plan.Update, Resource: "document", Do: func(context.Context) error { return do() }}
	return plan.Step{Name: plan.StepDocuments, Changes: []plan.Change{change}}
}

func doNothing() error { return nil }

func (s brokenSite) Hosted() state.HostedKeys {
	hosted := s.Site.Hosted()
	if s.fault == hidesUnreadableJWKS {
		hosted.Unreadable = nil
	}
	return hosted
}

func (s brokenSite) CheckUnclaimed(ctx context.Context) error {
	if s.fault == alwaysUnclaimed {
		return nil
	}
	return s.Site.CheckUnclaimed(ctx)
}

func (s brokenSite) Plan(ctx context.Context, recorder *plan.Recorder, decision publisher.Decision) publisher.Publication {
	decision.Adopt = decision.Adopt || s.fault == adoptsWithoutConsent
	publication := s.Site.Plan(ctx, recorder, decision)
	switch {
	case s.fault == writesInPlan:
		runSteps(ctx, plan.NewRecorder(nil), publication.After)
	case s.fault == alwaysHasAChange, s.fault == externalHasAChange:
		publication.After = append(publication.After, stepThatDoes(doNothing))
	case s.fault == neverUpdates && !decision.IsFirst:
		publication.After = []plan.Step{stepThatDoes(doNothing)}
	case s.fault == writesBeforeLedger:
		publication.Before = publication.After
		publication.After = nil
	case s.fault == checksAccessInAmendment:
		publication.After = append(publication.After, plan.Step{Name: plan.StepAccess})
	case s.fault == writesOnlyForNewKeys && decision.Stored.Epoch == decision.Next.Epoch:
		publication.After = nil
	case s.fault == forgetsAdoption:
		publication.Hosting.Adopted = false
	}
	return publication
}

func (s brokenSite) PlanEmptying(destroyed ledger.Ledger) []plan.Step {
	steps := s.Site.PlanEmptying(destroyed)
	switch s.fault {
	case neverEmpties:
		steps[0].Changes = steps[0].Changes[1:] // Only the deletion of the discovery document remains.
	case deletesJWKS:
		steps = append(steps, stepThatDoes(func() error { return s.dir.Delete(testIssuer.JWKSPath()) }))
	case alwaysEmptiesAgain:
		steps = append(steps, stepThatDoes(doNothing))
	}
	return steps
}

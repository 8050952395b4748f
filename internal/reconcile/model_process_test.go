package reconcile

import (
	"context"
	"iter"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher/s3"
)

var modelIssuer = testkeys.Must(issuer.New("https://oidc.example.com", "keys.json"))

// A process is the real Reconciler, run as a coroutine that stops before each call to the store.
type process struct {
	*world
	name       string
	reconciler *Reconciler
	// files are its two sources.
	files      [2]source
	isStranger bool
	// revokes is set for a person's command, which has no source.
	revokes *keys.Key

	resume func() (struct{}, bool)
	kill   func()
	yield  func(struct{}) bool
	// attempt is what the pass under way has learnt, by the model's own account.
	attempt attempt
}

type source struct {
	keys   keys.Set
	isDown bool
}

type attempt struct {
	began int
	// basis is the version of the ledger that it has read or written, at the time readAt.
	basis  int
	readAt time.Time
	// saw is what the sources showed at the tick sawAt.
	saw                 []keys.Key
	sawAt               int
	hasDoubt, readStale bool
	readIntrusion       bool
	stages              *keys.Key
}

// restart loses all that the process remembered.
func (p *process) restart() {
	if p.resume != nil {
		p.kill()
		p.resume = nil
	}
	sources := &Sources{}
	for i := range p.files {
		if p.revokes == nil {
			sources.files = append(sources.files, keyFile{path: "file", read: func() (keys.Set, error) { return p.readFile(i) }})
		}
	}
	p.reconciler = New(Options{
		Issuer: modelIssuer, Sources: sources, Retention: ledger.Retention(modelRetention), Ledger: link{p.ledger, p},
		Host: &Bucket{Bucket: s3.Bucket{Issuer: modelIssuer}, Way: new(ledger.ByOthers), Document: p.document},
	})
}

func (p *process) document(key string, _ store.Exposure) store.Document {
	if key == issuer.DiscoveryPath {
		return link{p.discovery, p}
	}
	return link{p.jwks, p}
}

func (p *process) readFile(i int) (keys.Set, error) {
	p.attempt.sawAt = p.tick
	if p.files[i].isDown {
		p.attempt.hasDoubt = true
		return keys.Set{}, errLost
	}
	p.attempt.saw = append(p.attempt.saw, p.files[i].keys.Keys()...)
	for _, key := range p.files[i].keys.Keys() {
		p.record(key).isOwners = !p.isStranger
	}
	return p.files[i].keys, nil
}

// call waits for the process's turn.
func (p *process) call(what string) error {
	if !p.yield(struct{}{}) {
		return errKilled
	}
	p.tick++
	p.log(p.name, what)
	if p.isFaulty(60) {
		return errLost
	}
	return nil
}

func (p *process) noteRead(o *object, index int) {
	p.attempt.readStale = p.attempt.readStale || index != o.latest()
	p.attempt.readIntrusion = p.attempt.readIntrusion || o.versions[index].byIntruder
	if o == p.ledger && p.attempt.readAt.IsZero() {
		p.attempt.basis, p.attempt.readAt = index, p.now
	}
}

// step makes up to that many calls, beginning a pass if none is under way.
func (p *process) step(calls int) {
	if p.resume == nil {
		p.begin(nil)
	}
	for ; calls > 0 && p.resume != nil; calls-- {
		if _, goesOn := p.resume(); !goesOn {
			p.resume = nil
		}
	}
}

const wholePass = 100

func (p *process) begin(stages *keys.Key) {
	p.attempt = attempt{began: p.tick, stages: stages}
	p.resume, p.kill = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		pass := p.reconciler.newPass(carryOutChange, func(Step) {})
		if p.revokes != nil || stages != nil {
			pass.amendment = p.amend
		}
		err := pass.attemptPublish(context.Background())
		pass.warnFromMemory()
		p.judgePass(p, pass, err)
	})
	p.resume() // up to its first call
}

func (p *process) amend(_ context.Context, _ *pass, d decision) (ledger.Ledger, error) {
	if p.revokes != nil {
		return d.next.Revoke(*p.revokes), nil
	}
	if !d.proof.Holds() {
		return d.next, ledger.ErrOtherCluster
	}
	p.record(*p.attempt.stages).isOwners = true
	return d.next.RotateTo(*p.attempt.stages)
}

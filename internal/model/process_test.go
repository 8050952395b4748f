package reconcile

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher/https"
	"github.com/irsad/irsad/publisher/s3"
)

var (
	errKilled = errors.New("the process was killed")
	errLost   = fmt.Errorf("the connection was lost: %w", context.DeadlineExceeded)
)

// A process is the real Reconciler. Its work runs as a coroutine that stops before each call to the world.
type process struct {
	*world
	name     string
	cluster  *simCluster
	isDaemon bool
	settings
	// files are its two key files.
	files *[2]source
	// disk is nil for a process with no state folder, such as a pod.
	disk *disk

	reconciler *Reconciler
	// server answers for a daemon that serves. In a fleet it belongs to front, which has no passes.
	server  *Server
	front   *Reconciler
	request *http.Request
	running *operation

	processRecord
	// followed is the version of the ledger at the daemon's last poll.
	followed int
	lastCA   *x509.Certificate
}

type settings struct {
	retention time.Duration
	// audience is "" for the default.
	audience          string
	hasFurtherAccount bool
	hasNoAPIServer    bool
	consent           Consent
	// otherLedger, if set, stands for a --state that is not the issuer's.
	otherLedger store.Blob
}

type source struct {
	keys   keys.Set
	isDown bool
}

// A disk is a node's state folder.
type disk struct {
	ledger, ca, node *localFile
	knowledge
}

func (w *world) newDisk() *disk {
	return &disk{ledger: &localFile{world: w}, ca: &localFile{world: w}, node: &localFile{world: w}, knowledge: newKnowledge()}
}

// start loses all that the process had in memory.
func (p *process) start() *process {
	p.kill()
	p.processRecord, p.followed = processRecord{knowledge: newKnowledge()}, -1
	if p.disk != nil {
		p.knowledge = p.disk.knowledge
		p.knows = maps.Clone(p.knows)
	}
	p.request = httptest.NewRequestWithContext(context.Background(), http.MethodGet, p.issuer.JWKSURL(), nil)
	p.reconciler = p.newReconciler()
	p.server, _ = p.reconciler.Host.(*Server)
	if p.isFleet && p.server != nil {
		p.front = p.newReconciler()
		p.front.Member.UID, p.front.Sources = "", &Sources{}
		p.server = p.front.Host.(*Server)
	}
	if p.isDaemon && p.server != nil {
		p.server.Handler = https.NewHandler(p.issuer)
	}
	return p
}

// reload does as the daemon does at SIGHUP.
func (p *process) reload() {
	p.kill()
	previous := p.reconciler
	p.reconciler = p.newReconciler()
	if server, serves := p.reconciler.Host.(*Server); serves {
		server.Handler = https.NewHandler(p.issuer)
		p.server = server
	}
	p.reconciler.Succeed(previous)
}

// newReconciler wires the parts as the package setup does.
func (p *process) newReconciler() *Reconciler {
	own, further := p.accounts[0], p.accounts[1]
	options := Options{
		Issuer: p.issuer, Sources: p.newSources(), Host: p.newHost(), Ledger: p.ledger, Retention: ledger.Retention(p.retention),
		AWS: own, IAM: own, Audiences: []string{"sts.amazonaws.com"}, KeepsAudiences: p.audience == "", Consent: p.consent,
		Assume: func(roleARN string) (Account, error) { return further.reachedBy(roleARN), nil },
	}
	if p.audience != "" {
		options.Audiences = []string{p.audience}
	}
	if p.hasFurtherAccount {
		options.Accounts = []Account{further.reachedBy(further.roleARN())}
	}
	if p.otherLedger != nil {
		options.Ledger = p.otherLedger
	}
	if p.disk != nil && p.host != elsewhere && p.otherLedger == nil {
		options.Spare.Ledger = p.disk.ledger
		if p.store == inSecret {
			options.Spare.CA = p.disk.ca
		}
		if p.isDaemon {
			options.Spare.Node = p.disk.node
		}
	}
	if p.isFleet {
		options.Member = &Member{
			UID: p.cluster.objectUID, Identity: "identity", Census: &iam.Census{}, ProviderQuota: 100,
			Reach:  func(context.Context, string) (Account, error) { return own.reachedBy(""), nil },
			Enrol:  func(context.Context, bool) error { return nil },
			Strike: func(context.Context) error { return nil },
		}
	}
	r := New(options)
	r.web, r.spawn = p.world, func(work func()) { work() }
	return r
}

func (p *process) newSources() *Sources {
	sources := &Sources{}
	if p.hasAPIServer && !p.hasNoAPIServer {
		sources.servers = apiServerOf{p}
	}
	for i := 0; p.files != nil && i < len(p.files); i++ {
		sources.Add("a file", func() (keys.Set, error) {
			p.running.noteAnswer(p.files[i].keys, p.files[i].isDown)
			if p.files[i].isDown {
				return keys.Set{}, errLost
			}
			return p.files[i].keys, nil
		})
	}
	return sources
}

func (p *process) newHost() Host {
	document := func(path string) store.Document {
		if path == issuer.DiscoveryPath {
			return p.discovery
		}
		return p.jwks
	}
	switch p.host {
	case inBucket:
		bucket := &Bucket{
			Bucket: s3.Bucket{Client: p.s3.client, Name: documentsBucket, Partition: "aws", Issuer: p.issuer}, OnAWS: true, Way: new(ledger.ByOthers),
			Document: func(key string, _ s3store.Exposure) store.Document { return document(key) },
		}
		if p.store == inS3 && p.otherLedger == nil {
			bucket.SourceKey = ledgerObject
		}
		return bucket
	case inFolder:
		return &Folder{Document: document}
	case onServer:
		server := &Server{Issuer: p.issuer, PlainHTTP: p.ca == nil}
		if p.ca != nil {
			server.CA = p.ca
		}
		return server
	}
	return nil
}

// An operation is one pass or command.
type operation struct {
	*process
	operationRecord

	resume   func() (struct{}, bool)
	stop     func()
	yield    func(struct{}) bool
	isKilled bool
}

type operationKey struct{}

func operationOf(ctx context.Context) *operation { return ctx.Value(operationKey{}).(*operation) }

// begin readies work, and runs it up to its first call.
func (p *process) begin(work func(context.Context, *operation)) {
	op := p.newOperation()
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), operationKey{}, op))
	resume, stop := iter.Pull(func(yield func(struct{}) bool) {
		defer cancel()
		op.yield = yield
		work(ctx, op)
	})
	op.resume, op.stop = resume, func() { cancel(); stop() }
	p.running = op
	p.step(1)
}

// wholeOperation is more calls than any operation makes.
const wholeOperation = 10_000

// step lets the operation under way make up to that many calls.
func (p *process) step(calls int) {
	for ; calls > 0 && p.running != nil; calls-- {
		op := p.running
		_, goesOn := op.resume()
		p.judgeServed(op)
		if !goesOn {
			p.running = nil
		}
	}
}

// complete runs work from its start to its end.
func (p *process) complete(work func(context.Context, *operation)) {
	p.step(wholeOperation)
	p.begin(work)
	p.step(wholeOperation)
}

func (p *process) kill() {
	if op := p.running; op != nil {
		op.isKilled = true
		op.stop()
		p.running = nil
	}
}

// call waits for the operation's turn.
func (op *operation) call(what string) error {
	if op.isKilled || op.yield != nil && !op.yield(struct{}{}) {
		return errKilled
	}
	op.tick++
	if op.consent.Revive {
		op.revivingAt = op.tick
	}
	op.log(op.name, what)
	return op.answer()
}

// answer now and then loses the answer to a call, before it takes effect or after.
func (op *operation) answer() error {
	if op.isFaulty(80) {
		op.hadFault = true
		return errLost
	}
	return nil
}

// runPass is that of `irsad run` or `irsad apply`.
func runPass(ctx context.Context, op *operation) {
	r := op.reconciler
	if op.isFleet && op.isDaemon { // Each turn of a member has a Reconciler of its own.
		r = op.newReconciler()
		r.Resume(op.reconciler.Continuity())
		if op.reconciler = r; op.front != nil {
			r.HearFrom(op.front)
		}
	}
	op.judgePass(r.Apply(ctx, func(Step) {}))
}

// runPlan is that of `irsad plan` or `irsad status`.
func runPlan(ctx context.Context, op *operation) {
	op.onlyReads = true
	op.reconciler.Plan(ctx)
}

// followLedger is a serving daemon's poll, which runs beside its pass.
func (p *process) followLedger() {
	if p.server == nil || !p.isDaemon {
		return
	}
	op := p.newOperation()
	ctx := context.WithValue(context.Background(), operationKey{}, op)
	p.followed = p.ledger.latest()
	if p.isFleet {
		p.front.ServeLedger(ctx)
		p.front.ListenToProvider(ctx)
	} else {
		_, _ = p.reconciler.FollowLedger(ctx) // The judge looks at what is served.
	}
	p.judgeServed(op)
	p.judgePoll(op)
}

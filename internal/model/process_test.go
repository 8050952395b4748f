package model

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/trust/awsiam"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/external"
	"github.com/irsad/irsad/publisher/folder"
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
	files *[2]keyFile
	// disk is nil for a process with no state folder, such as a pod.
	disk *disk

	memory     *memory
	reconciler *reconcile.Reconciler
	// server answers for a daemon that serves. In a fleet it belongs to front, which has no passes.
	server  *https.Publisher
	front   *reconcile.Reconciler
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
	consent           reconcile.Consent
	// otherLedger, if set, stands for a --state that is not the issuer's.
	otherLedger store.Blob
}

type keyFile struct {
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
	p.memory = &memory{}
	if p.isDaemon && p.host == onServer {
		p.memory.handler = https.NewHandler(p.issuer)
	}
	p.reconciler = p.newReconciler(p.memory, !p.isFleet)
	p.server, _ = p.reconciler.Publisher.(*https.Publisher)
	if p.isFleet && p.server != nil {
		p.front = p.newReconciler(&memory{handler: p.memory.handler}, true)
		p.front.Registrar.(*awsiam.Registrar).Member.HasCluster = false
		p.server = p.front.Publisher.(*https.Publisher)
	}
	return p
}

// memory is what the package setup keeps for a process.
type memory struct {
	pass    reconcile.Memory
	bucket  s3.Memory
	handler *https.Handler
}

// reload does as the daemon does at SIGHUP.
func (p *process) reload() {
	p.kill()
	previous := p.reconciler
	p.reconciler = p.newReconciler(p.memory, true)
	p.reconciler.ContinueFrom(previous)
	if server, serves := p.reconciler.Publisher.(*https.Publisher); serves {
		server.ContinueFrom(p.server)
		p.server = server
	}
}

// newReconciler wires the parts as the package setup does.
func (p *process) newReconciler(memory *memory, serves bool) *reconcile.Reconciler {
	options := reconcile.Options{
		Location: publisher.Location{Issuer: p.issuer}, Sources: p.newSources(), Publisher: p.newPublisher(memory), Storage: p.newStorage(),
		Web: readback.Client{Internet: p.world}, Retention: ledger.Retention(p.retention), Consent: p.consent, Memory: &memory.pass,
		Audiences: []string{cmp.Or(p.audience, "sts.amazonaws.com")}, AreAudiencesChosen: p.audience != "",
	}
	options.Registrar = p.newRegistrar(options.Audiences)
	if server, isServer := options.Publisher.(*https.Publisher); isServer && serves && memory.handler != nil {
		server.Handler = memory.handler
		options.Server = memory.handler
	}
	if p.isFleet {
		succeed := func(context.Context) error { return nil }
		options.Member = &reconcile.Member{UID: p.cluster.objectUID, CheckQuota: succeed, Reserve: succeed, Release: succeed}
	}
	return reconcile.New(options)
}

func (p *process) keepsSpare() bool {
	return p.disk != nil && p.host != elsewhere && p.otherLedger == nil
}

func (p *process) newStorage() state.Storage {
	if p.otherLedger != nil {
		return state.Storage{Ledger: p.otherLedger}
	}
	storage := state.Storage{Ledger: p.ledger, IsBucketCreatedLater: p.host == inBucket && p.store == inS3}
	if p.keepsSpare() {
		storage.Spare.Ledger = p.disk.ledger
	}
	if p.keepsSpare() && p.isDaemon {
		storage.Spare.Node = p.disk.node
	}
	return storage
}

func (p *process) newRegistrar(audiences []string) *awsiam.Registrar {
	own, further := p.accounts[0], p.accounts[1]
	registrar := &awsiam.Registrar{
		Credentials: own, IAM: own, Audiences: audiences, AreAudiencesChosen: p.audience != "",
		Assume: func(roleARN string) (awsiam.Account, error) { return further.reachedBy(roleARN), nil },
		Go:     func(work func()) { work() }, // The model schedules every call itself.
	}
	if p.hasFurtherAccount {
		registrar.Accounts = []awsiam.Account{further.reachedBy(further.roleARN())}
	}
	if p.isFleet {
		registrar.Member = &awsiam.Member{
			HasCluster: true, Identity: "identity", Counter: &iam.ProviderCounter{}, ProviderQuota: 100,
			AccountOf: func(context.Context, string) (awsiam.Account, error) { return own.reachedBy(""), nil },
		}
	}
	return registrar
}

func (p *process) newSources() (sources source.Sources) {
	if p.hasAPIServer && !p.hasNoAPIServer {
		sources.Cluster = apiServerOf{p}
	}
	for i := 0; p.files != nil && i < len(p.files); i++ {
		read := func() (keys.Set, error) {
			p.running.noteAnswer(p.files[i].keys, p.files[i].isDown)
			if p.files[i].isDown {
				return keys.Set{}, errLost
			}
			return p.files[i].keys, nil
		}
		sources.Files = append(sources.Files, source.File{Name: "a file", Read: read})
	}
	return sources
}

func (p *process) document(path string) store.Document {
	if path == issuer.DiscoveryPath {
		return p.discovery
	}
	return p.jwks
}

func (p *process) newPublisher(memory *memory) publisher.Publisher {
	switch p.host {
	case inBucket:
		return p.newBucket(memory)
	case inFolder:
		return &folder.Publisher{Document: p.document}
	case onServer:
		return p.newServer()
	}
	return external.Publisher{}
}

func (p *process) newBucket(memory *memory) *s3.Publisher {
	host := &s3.Publisher{
		Bucket:      s3.Bucket{Client: p.s3.client, Name: documentsBucket, Partition: "aws", Issuer: p.issuer},
		Document:    func(key string, _ s3store.Exposure) store.Document { return p.document(key) },
		Credentials: p.accounts[0], PublicBy: new(ledger.Unmanaged), Memory: &memory.bucket,
	}
	if p.store == inS3 && p.otherLedger == nil {
		host.Bucket.LedgerKey = ledgerObject
	}
	if p.isFleet {
		host.Member = &s3.Member{}
	}
	return host
}

func (p *process) newServer() *https.Publisher {
	if p.ca == nil {
		return &https.Publisher{Issuer: p.issuer, PlainHTTP: true}
	}
	storage := &https.CAStorage{Store: p.ca}
	if p.keepsSpare() && p.store == inSecret {
		storage.Spare = p.disk.ca
	}
	return &https.Publisher{Issuer: p.issuer, CA: storage}
}

// An operation is one pass or command.
type operation struct {
	*process
	operationRecord

	resume   func() (struct{}, bool)
	stop     func()
	yield    func(struct{}) bool
	isKilled bool
	// nextCall is the one that it is waiting to make.
	nextCall string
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

// stallBefore lets the operation under way run until it is about to make a call that begins with these words, or until it ends.
func (p *process) stallBefore(call string) {
	for p.running != nil && !strings.HasPrefix(p.running.nextCall, call) {
		p.step(1)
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
	op.nextCall = what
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
	if op.isFleet && op.isDaemon { // Each turn of a member has a Reconciler of its own.
		op.reconciler = op.newReconciler(op.memory, false)
	}
	if op.isDaemon && op.front != nil {
		served, _ := op.front.Keeper.Memory.Ledger()
		op.reconciler.Keeper.Memory.AddRevocationsOf(served)
	}
	op.judgePass(op.reconciler.Apply(ctx, nil))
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
		p.front.Keeper.FollowReadOnly(ctx)
		p.front.Keeper.ReadProviderTagsIfUnknown(ctx)
	} else {
		_, _ = p.reconciler.Keeper.Follow(ctx) // The judge looks at what is served.
	}
	p.judgeServed(op)
	p.judgePoll(op)
}

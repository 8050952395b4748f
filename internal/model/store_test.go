package model

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/filestore"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/store/secretstore"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

// A place is a value in one of irsad's real stores, with every version that it has had.
// As a store.Document, each of its calls may stall, fail, or be the process's last.
type place struct {
	world    *world
	name     string
	blob     store.Blob
	remove   func()
	versions []version
}

type version struct {
	store.Snapshot
	err error
	// byIntruder marks what neither irsad nor its user wrote.
	byIntruder bool
	// ledger is the one that irsad made a JWKS from.
	ledger []byte
}

const ledgerObject = ".irsad/ledger.json"

func (w *world) placeState() {
	switch w.store {
	case inS3:
		w.ledger = w.objectPlace("ledger", w.ledgerBucket(), ledgerObject)
	case inSecret:
		w.ledger = w.secretPlace("ledger")
	case inFile:
		w.ledger = w.filePlace("ledger")
	}
	switch {
	case w.host == inBucket:
		w.jwks = w.objectPlace("JWKS", documentsBucket, w.issuer.JWKSPath())
		w.discovery = w.objectPlace("discovery", documentsBucket, issuer.DiscoveryPath)
	case w.host == inFolder:
		w.jwks, w.discovery = w.filePlace("JWKS"), w.filePlace("discovery")
	case w.host == onServer && !w.isFleet && w.store == inSecret:
		w.ca = w.secretPlace("CA")
	case w.host == onServer && !w.isFleet && w.store == inFile:
		w.ca = w.filePlace("CA")
	}
}

func (w *world) ledgerBucket() string {
	if w.host == inBucket {
		return documentsBucket
	}
	return stateBucket
}

func (w *world) newPlace(name string, blob store.Blob, remove func()) *place {
	p := &place{world: w, name: name, blob: blob, remove: remove}
	p.refresh()
	return p
}

func (w *world) objectPlace(name, bucket, key string) *place {
	p := w.newPlace(name, s3store.Object{Client: w.s3.client, Bucket: bucket, Key: key}, func() { w.s3.remove(bucket, key) })
	w.s3.places = append(w.s3.places, p)
	return p
}

func (w *world) secretPlace(name string) *place {
	secret := secretstore.Secret{Client: w.secrets, Name: kube.ObjectName{Namespace: "kube-system", Name: name}, Key: "data"}
	return w.newPlace(name, secret, func() { delete(w.secrets.byName, name) })
}

func (w *world) filePlace(name string) *place {
	if w.dir == "" {
		// Each write of a file is synced, which is slow on a disk.
		base := "/dev/shm"
		if _, err := os.Stat(base); err != nil {
			base = ""
		}
		w.dir = testkeys.Must(os.MkdirTemp(base, "irsad-model-"))
	}
	file := filestore.File{Path: filepath.Join(w.dir, name), Mode: 0o600}
	return w.newPlace(name, file, func() { _ = file.Delete(context.Background()) })
}

func (p *place) String() string { return p.name }

func (p *place) latest() int      { return len(p.versions) - 1 }
func (p *place) current() version { return p.versions[p.latest()] }

// refresh reads the real store, and keeps the answer as a new version if it differs.
func (p *place) refresh() {
	snapshot, err := p.blob.Read(context.Background())
	snapshot.Written = p.world.now
	if len(p.versions) == 0 || !bytes.Equal(p.current().Data, snapshot.Data) || (p.current().err == nil) != (err == nil) {
		p.versions = append(p.versions, version{Snapshot: snapshot, err: err})
		return
	}
	snapshot.Written = p.current().Written
	p.versions[p.latest()].Snapshot = snapshot
}

// put is a person's or an accident's write. With nil it deletes the value.
func (p *place) put(data []byte) {
	switch {
	case p.current().err != nil:
	case data == nil:
		p.remove()
	default:
		if err := p.blob.Swap(context.Background(), p.current().Snapshot, data); err != nil {
			panic(err)
		}
	}
	p.refresh()
}

func (p *place) Read(ctx context.Context) (store.Snapshot, error) {
	op, w := operationOf(ctx), p.world
	if err := op.call("reads " + p.name); err != nil {
		return store.Snapshot{}, err
	}
	if p.isOutOfReach(op) {
		return store.Snapshot{}, errLost
	}
	index := p.latest()
	if w.readsMayBeStale() && w.isFaulty(25) {
		index = w.random.IntN(len(p.versions))
	}
	found := p.versions[index]
	found.Now = w.now
	op.noteRead(p, index)
	return found.Snapshot, found.err
}

// readsMayBeStale is for a bucket that holds the documents and their ledger, as some stores that imitate S3 lag.
// Nothing is promised for a stale read of state that was also lost, edited by hand or moved.
func (w *world) readsMayBeStale() bool {
	return w.host == inBucket && w.store == inS3 && w.harmedAt == 0 && !w.wasDestroyed && !w.wasEdited
}

func (p *place) isOutOfReach(op *operation) bool {
	_, isSecret := p.blob.(secretstore.Secret)
	return isSecret && !p.world.isFleet && op.cluster.isDown || p == p.world.ledger && p.world.isStoreDown
}

func (p *place) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	return p.write(ctx, func() error { return p.blob.Swap(context.Background(), seen, data) })
}

func (p *place) Delete(ctx context.Context) error {
	return p.write(ctx, func() error { p.remove(); return nil })
}

// write lands however long it was stalled, and its answer may be lost.
func (p *place) write(ctx context.Context, change func() error) error {
	op := operationOf(ctx)
	if err := op.call("writes " + p.name); err != nil {
		return err
	}
	if p.isOutOfReach(op) {
		return errLost
	}
	if err := change(); err != nil {
		return err
	}
	p.refresh()
	p.world.judgeWrite(op, p)
	return op.answer()
}

// simSecrets is the part of an API server that keeps Secrets.
type simSecrets struct {
	byName  map[string]*corev1.Secret
	version int
}

func (s *simSecrets) Get(_ context.Context, _ string, name kube.ObjectName, into client.Object) (bool, error) {
	secret := s.byName[name.Name]
	if secret != nil {
		secret.DeepCopyInto(into.(*corev1.Secret))
	}
	return secret != nil, nil
}

func (s *simSecrets) Save(_ context.Context, _ string, object client.Object) error {
	if s.byName == nil {
		s.byName = map[string]*corev1.Secret{}
	}
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	s.byName[object.GetName()] = object.(*corev1.Secret)
	return nil
}

func (*simSecrets) ServerTime() time.Time { return time.Time{} }

// A localFile is one that no other machine shares, so it needs no scheduling.
type localFile struct {
	world   *world
	data    []byte
	written time.Time
}

func (*localFile) String() string { return "a local file" }

func (f *localFile) Read(context.Context) (store.Snapshot, error) {
	return store.Snapshot{Exists: f.data != nil, Data: f.data, Written: f.written, Now: f.world.now}, nil
}

func (f *localFile) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	op := operationOf(ctx)
	switch {
	case op.isKilled:
		return errKilled
	case !bytes.Equal(seen.Data, f.data):
		return fmt.Errorf("%s was %w", f, store.ErrConflict)
	}
	f.world.require(!op.onlyReads, "a plan writes nothing")
	f.data, f.written = data, f.world.now
	return nil
}

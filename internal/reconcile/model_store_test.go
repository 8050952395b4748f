package reconcile

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/irsad/irsad/internal/store"
)

// An object is one in the model's S3, with every version that it has had.
type object struct {
	name     string
	versions []version
}

type version struct {
	// data is nil for a deleted object.
	data    []byte
	written time.Time
	// byIntruder marks what neither irsad nor its user wrote.
	byIntruder bool
}

func newObject(name string) *object { return &object{name: name, versions: []version{{}}} }

func (o *object) latest() int      { return len(o.versions) - 1 }
func (o *object) current() version { return o.versions[o.latest()] }

var (
	errKilled = errors.New("the process was killed")
	errLost   = errors.New("the connection was lost")
)

// A link is one process's way to an object. Each call may stall, fail, or be the process's last.
type link struct {
	*object
	process *process
}

func (l link) String() string { return l.name }

func (l link) Delete(context.Context) error { panic("a pass deletes nothing") }

func (l link) Read(context.Context) (store.Snapshot, error) {
	w := l.process.world
	if err := l.process.call("reads " + l.name); err != nil {
		return store.Snapshot{}, err
	}
	index := l.latest()
	if w.isFaulty(25) && (l.object == w.ledger || w.lostLedger == nil) {
		index = w.random.IntN(len(l.versions))
	}
	l.process.noteRead(l.object, index)
	found := l.versions[index]
	if found.data == nil {
		return store.Snapshot{}, nil
	}
	return store.Snapshot{Exists: true, Data: found.data, Written: found.written, Now: w.now}, nil
}

// Swap compares content, as an ETag does.
func (l link) Swap(_ context.Context, seen store.Snapshot, data []byte) error {
	w := l.process.world
	if err := l.process.call("writes " + l.name); err != nil {
		return err
	}
	if !bytes.Equal(l.current().data, seen.Data) {
		return store.ErrConflict
	}
	l.versions = append(l.versions, version{data: data, written: w.now})
	w.judgeWrite(l.process, l.object)
	if w.isFaulty(30) {
		return errLost
	}
	return nil
}

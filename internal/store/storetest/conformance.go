// Package storetest helps to test implementations of store.Blob, and code that uses one.
//
// Start with [Run], the conformance suite that every implementation must pass. [Memory] stands in for a real store in other tests.
package storetest

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store"
)

// Run checks the contract of store.Blob, and also those of store.Document and store.ConditionChecker if the Blob implements them.
// Each call of newBlob must return a Blob that has no value yet, and that shares nothing with the earlier ones.
func Run(t *testing.T, newBlob func() store.Blob) {
	t.Helper()
	run := func(name string, check func(checker)) {
		t.Run(name, func(t *testing.T) { check(checker{T: t, blob: newBlob()}) })
	}
	run("missing value", checker.missingValue)
	run("create and update", checker.createAndUpdate)
	run("empty value", checker.emptyValue)
	run("stale create", checker.staleCreate)
	run("stale update", checker.staleUpdate)
	run("no shared memory", checker.noSharedMemory)
	run("concurrent updates", checker.concurrentUpdates)
	run("largest value", checker.largestValue)
	run("oversized value", checker.oversizedValue)
	run("clock", checker.clock)

	sample := newBlob()
	if _, ok := sample.(store.Document); ok {
		run("delete", checker.deleteValue)
	}
	if _, ok := sample.(store.ConditionChecker); ok {
		run("check conditions", checker.checkConditions)
	}
}

// A checker is one subtest with its own Blob.
type checker struct {
	*testing.T
	blob store.Blob
}

func (c checker) missingValue() {
	c.wantMissing()
	if c.blob.String() == "" {
		c.Error("String does not say where the value is stored")
	}
}

func (c checker) createAndUpdate() {
	for _, value := range []string{"created", "a longer value\r\n\x00\xff", "short"} {
		c.write(value)
		c.wantValue(value)
	}
}

func (c checker) emptyValue() {
	missing := c.read()
	c.write("")
	c.wantValue("")
	c.wantConflict(missing)
}

func (c checker) staleCreate() {
	missing := c.read()
	c.write("first")
	c.wantConflict(missing)
	c.wantValue("first")
}

func (c checker) staleUpdate() {
	// The values have the same length, so that a store cannot pass by comparing sizes.
	stale := c.write("one")
	c.write("two")
	c.wantConflict(stale)
	c.wantValue("two")
}

func (c checker) noSharedMemory() {
	written := []byte("value")
	if err := c.blob.Swap(c.Context(), c.read(), written); err != nil {
		c.Fatalf("Swap: %v", err)
	}
	clear(written)
	clear(c.read().Data)
	c.wantValue("value")
}

func (c checker) concurrentUpdates() {
	// A writer loses a race only to another's write, so these few writes cannot use up the retries of store.Update.
	const writers, updatesPerWriter = 4, 4

	// No writer swaps until all have read, so that they really do race.
	var firstReads, done sync.WaitGroup
	firstReads.Add(writers)
	for range writers {
		done.Go(func() {
			markRead := sync.OnceFunc(firstReads.Done)
			defer markRead()
			for range updatesPerWriter {
				err := store.Update(c.Context(), c.blob, func(current store.Snapshot) ([]byte, error) {
					markRead()
					firstReads.Wait()
					return slices.Concat(current.Data, []byte("x")), nil
				})
				if err != nil {
					c.Errorf("Update: %v", err)
					return
				}
			}
		})
	}
	done.Wait()
	if got := len(c.read().Data); got != writers*updatesPerWriter {
		c.Errorf("the value holds %d updates, want %d", got, writers*updatesPerWriter)
	}
}

func (c checker) largestValue() {
	largest := string(bytes.Repeat([]byte("x"), store.MaxSize))
	c.write(largest)
	c.wantValue(largest)
}

// oversizedValue lets a store refuse the value, as the API server does. A store that accepts it must cut it off when it is read.
func (c checker) oversizedValue() {
	oversized := bytes.Repeat([]byte("x"), store.MaxSize+100)
	err := c.blob.Swap(c.Context(), c.write("small"), oversized)
	if plan.IsTransient(err) {
		c.Fatalf("the refusal is marked as worth retrying: %v", err)
	}
	if err != nil {
		c.wantValue("small")
		return
	}
	c.wantValue(string(oversized[:store.MaxSize+1]))
	c.write("replaced")
	c.wantValue("replaced")
}

// clock does not compare the times with this machine's, because the store has a clock of its own.
func (c checker) clock() {
	created := c.write("created")
	updated := c.write("updated")
	for _, snapshot := range []store.Snapshot{created, updated} {
		age := snapshot.Now.Sub(snapshot.Written)
		if snapshot.Written.IsZero() || age < 0 || age > time.Minute {
			c.Errorf("a value that was just written has Written %s and Now %s", snapshot.Written, snapshot.Now)
		}
	}
	if updated.Written.Before(created.Written) {
		c.Errorf("Written went back from %s to %s", created.Written, updated.Written)
	}
	if again := c.read(); !again.Written.Equal(updated.Written) {
		c.Errorf("a read moved Written from %s to %s", updated.Written, again.Written)
	}
}

func (c checker) deleteValue() {
	mustDelete := func() {
		if err := c.blob.(store.Document).Delete(c.Context()); err != nil {
			c.Fatalf("Delete: %v", err)
		}
		c.wantMissing()
	}
	mustDelete() // The value has never existed.
	deleted := c.write("value")
	mustDelete()
	mustDelete()

	c.wantConflict(deleted)
	c.wantMissing()
	c.write("created again")
	c.wantValue("created again")
}

func (c checker) checkConditions() {
	if err := c.blob.(store.ConditionChecker).CheckConditions(c.Context(), c.write("value")); err != nil {
		c.Errorf("CheckConditions: %v", err)
	}
	c.wantValue("value")
}

func (c checker) read() store.Snapshot {
	c.Helper()
	snapshot, err := c.blob.Read(c.Context())
	if err != nil {
		c.Fatalf("Read: %v", err)
	}
	return snapshot
}

// write replaces the current value, and returns a snapshot of the new one.
func (c checker) write(value string) store.Snapshot {
	c.Helper()
	if err := c.blob.Swap(c.Context(), c.read(), []byte(value)); err != nil {
		c.Fatalf("Swap: %v", err)
	}
	return c.read()
}

func (c checker) wantValue(want string) {
	c.Helper()
	if got := c.read(); !got.Exists || string(got.Data) != want {
		c.Errorf("got Exists %t with %.40q (%d bytes), want %.40q (%d bytes)", got.Exists, got.Data, len(got.Data), want, len(want))
	}
}

func (c checker) wantMissing() {
	c.Helper()
	if got := c.read(); got.Exists || len(got.Data) > 0 {
		c.Errorf("got Exists %t with %.40q, want no value", got.Exists, got.Data)
	}
}

func (c checker) wantConflict(stale store.Snapshot) {
	c.Helper()
	err := c.blob.Swap(c.Context(), stale, []byte("stale"))
	if !errors.Is(err, store.ErrConflict) || !plan.IsConflict(err) {
		c.Errorf("a stale Swap returned %v, want ErrConflict", err)
	}
}

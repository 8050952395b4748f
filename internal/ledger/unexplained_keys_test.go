package ledger

import (
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func TestUnstagedKeyIsSuspectUntilASourceShowsIt(t *testing.T) {
	h := newHistory(fromFiles(keyA))
	earlier := h.Ledger
	h.store(testkeys.Must(h.RotateTo(keyB)))
	h.after(0, fromFiles(keyA, keyB, keyC))
	expect := func(when string, s UnexplainedKeys, want ...keys.Key) {
		t.Helper()
		if got := s.Unexplained(h.Ledger); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", when, set(got...))
		}
	}

	noticed := UnexplainedKeys{}.TrackNewKeys(h.Ledger, earlier)
	expect("while a source is down", noticed.Review(h.Ledger, fromFiles(keyA), false))
	found := noticed.Review(h.Ledger, fromFiles(keyA), true)
	expect("once all have answered", found, keyC)

	h.store(found.Mark(h.Ledger))
	restarted := UnexplainedKeys{}.Review(h.Ledger, fromFiles(keyA), true)
	expect("after a restart", restarted, keyC)

	h.store(restarted.Review(h.Ledger, fromFiles(keyA, keyC), true).Mark(h.Ledger))
	expect("once a source has shown it", UnexplainedKeys{}.Review(h.Ledger, fromFiles(keyA), true))

	stillRunning := found.AfterMarkStored().Review(h.Ledger, fromFiles(keyA), true)
	expect("where it was found, and no source shows it", stillRunning, keyC)
	if !stillRunning.Mark(h.Ledger).Equal(h.Ledger) {
		t.Error("the mark was set a second time")
	}
}

package ledger

import (
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func TestUnstagedKeyIsSuspectUntilASourceShowsIt(t *testing.T) {
	h := newHistory(fromFiles(a))
	earlier := h.Ledger
	h.store(testkeys.Must(h.RotateTo(b)))
	h.after(0, fromFiles(a, b, c))
	expect := func(when string, s Suspicions, want ...keys.Key) {
		t.Helper()
		if got := s.Unexplained(h.Ledger); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", when, set(got...))
		}
	}

	noticed := Suspicions{}.Notice(h.Ledger, earlier)
	expect("while a source is down", noticed.Review(h.Ledger, fromFiles(a), false))
	found := noticed.Review(h.Ledger, fromFiles(a), true)
	expect("once all have answered", found, c)

	h.store(found.Mark(h.Ledger))
	restarted := Suspicions{}.Review(h.Ledger, fromFiles(a), true)
	expect("after a restart", restarted, c)

	h.store(restarted.Review(h.Ledger, fromFiles(a, c), true).Mark(h.Ledger))
	expect("once a source has shown it", Suspicions{}.Review(h.Ledger, fromFiles(a), true))

	stillRunning := found.Marked().Review(h.Ledger, fromFiles(a), true)
	expect("where it was found, and no source shows it", stillRunning, c)
	if !stillRunning.Mark(h.Ledger).Equal(h.Ledger) {
		t.Error("the mark was set a second time")
	}
}

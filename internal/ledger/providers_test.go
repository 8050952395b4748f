package ledger

import (
	"slices"
	"testing"
	"time"
)

func TestCreationCountsUntilItEndsOrMustHaveEnded(t *testing.T) {
	h := newHistory(fromFiles(keyA))
	h.store(h.BeginCreation("arn", "", "first", h.now).BeginCreation("arn", "", "second", h.now))
	if !slices.Equal(h.ProviderARNs(), []string{"arn"}) || h.HasSeenProvider("arn") {
		t.Errorf("an attempt is recorded as %+v", h.Providers)
	}
	oneEnded := h.EndCreation("arn", "", "first")
	if !oneEnded.IsBeingCreated("arn", h.now.Add(CreationTimeout+time.Second)) {
		t.Error("the second attempt may still take effect")
	}
	if oneEnded.IsBeingCreated("arn", h.now.Add(creationLifetime)) || oneEnded.EndCreation("arn", "", "second").IsBeingCreated("arn", h.now) {
		t.Error("an attempt that is over still counts")
	}
}

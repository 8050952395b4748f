package ledger

import (
	"slices"
	"testing"
	"time"
)

func TestCreationCountsUntilItEndsOrMustHaveEnded(t *testing.T) {
	h := newHistory(fromFiles(a))
	h.store(h.BeginCreation("arn", "", "first", h.now).BeginCreation("arn", "", "second", h.now))
	if !slices.Equal(h.ProviderARNs(), []string{"arn"}) || h.HasSeenProvider("arn") {
		t.Errorf("an attempt is recorded as %+v", h.Providers)
	}
	oneEnded := h.EndCreation("arn", "", "first")
	if !oneEnded.IsBeingCreated("arn", h.now.Add(CreationTime+time.Second)) {
		t.Error("the second attempt may still take effect")
	}
	if oneEnded.IsBeingCreated("arn", h.now.Add(creationLifetime)) || oneEnded.EndCreation("arn", "", "second").IsBeingCreated("arn", h.now) {
		t.Error("an attempt that is over still counts")
	}
}

func TestEveryFormerURLStaysOnRecord(t *testing.T) {
	l := Ledger{}.MoveTo("https://1", "k").MoveTo("https://2", "k").MoveTo("https://3", "k").MoveTo("https://1", "k")
	var urls []string
	for _, former := range l.FormerIssuers {
		urls = append(urls, former.URL)
	}
	if !slices.Equal(urls, []string{"https://2", "https://3"}) {
		t.Errorf("got %q", urls)
	}
}

package daemon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/keys"
)

// Sources are cheap to look at, unlike AWS, so they are polled. Comparing content needs no file events,
// which renames, swapped symlinks and NFS all defeat.
const (
	filePoll    = 200 * time.Millisecond
	clusterPoll = 4 * time.Second
	ledgerPoll  = time.Second

	// rememberedSurveys is for how many polls an API server's answer still counts.
	// Behind a load balancer, the same cluster gives other answers from one poll to the next.
	rememberedSurveys = 6
)

// watchSources starts the polls that ask for a pass when keys change.
// Call it before the first pass, so that no change falls between that pass and the first poll.
func (w *worker) watchSources(ctx context.Context, background *sync.WaitGroup) {
	poll := func(period time.Duration, hasChanged func() bool) {
		background.Go(func() {
			_ = wait.PollUntilContextCancel(ctx, period, false, func(context.Context) (bool, error) { // It ends only with ctx.
				if hasChanged() {
					w.loop.Wake()
				}
				return false, nil
			})
		})
	}
	if len(w.config.KeyFiles) > 0 {
		haveFilesChanged := changeDetector(func() (string, error) {
			set, err := w.parts.Sources.FileKeys()
			return digest(set), err
		})
		haveFilesChanged() // This records the content that the first pass starts from.
		poll(filePoll, haveFilesChanged)
	}
	if w.parts.APIServers != nil {
		poll(clusterPoll, w.clusterChangeDetector(ctx))
	}
	if w.parts.HTTPS != nil {
		poll(ledgerPoll, changeDetector(func() (string, error) { return w.parts.Keeper.Follow(ctx) }))
	}
}

// changeDetector returns a function that reports whether read gives something new. A failure or a recovery counts as a change.
// So does the first call, because no pass is known to have seen the same content.
func changeDetector(read func() (string, error)) func() bool {
	type reading struct {
		content            string
		wasRead, hasFailed bool
	}
	var last reading
	return func() bool {
		content, err := read()
		previous := last
		last = reading{content: content, wasRead: true, hasFailed: err != nil}
		return last != previous
	}
}

// clusterChangeDetector returns a function that reports whether the API servers' answers have changed.
// A key that the last pass did not see counts too, as a load balancer may have sent that pass to other replicas.
func (w *worker) clusterChangeDetector(ctx context.Context) func() bool {
	var recent [][]string
	var distinct []string
	return func() bool {
		survey := w.parts.APIServers.SurveyKeysOnly(ctx)
		var answers []string
		for _, answer := range survey.All() {
			answers = append(answers, fmt.Sprint(answer.URL, answer.Err == nil, digest(answer.Keys)))
		}
		recent = append(recent[max(0, len(recent)-rememberedSurveys+1):], answers)
		previous := distinct
		distinct = slices.Compact(slices.Sorted(slices.Values(slices.Concat(recent...))))

		union, _ := survey.Keys() // A clash of key IDs shows as a changed answer.
		hasNewKey := w.parts.Keeper.Memory.HasNewKey(union)
		if previous == nil {
			return hasNewKey
		}
		return !slices.Equal(distinct, previous) || hasNewKey && !w.loop.IsRetrying()
	}
}

// digest returns a text that changes whenever a key or a key ID in the set does.
func digest(set keys.Set) (text string) {
	for _, key := range set.Keys() {
		text += key.Fingerprint() + key.ID() + "\n"
	}
	return text
}

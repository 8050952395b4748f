package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/keys"
)

// Sources are cheap to look at, unlike AWS. Comparing content needs no file
// events, which renames, swapped symlinks and NFS all defeat.
const (
	filePoll    = 200 * time.Millisecond
	clusterPoll = 4 * time.Second
	ledgerPoll  = time.Second

	// steadyLooks is for how many looks an API server's answer still counts. Behind
	// a load balancer, the same cluster gives other answers from one look to the next.
	steadyLooks = 6
)

// watchSources starts what asks for a pass when keys change. Call it before the
// first pass, so that no change falls between that and the first look.
func (w *worker) watchSources(ctx context.Context, group *errgroup.Group) {
	watch := func(period time.Duration, changed func() bool) {
		group.Go(func() error {
			every(ctx, period, func() {
				if changed() {
					w.requestPass()
				}
			})
			return nil
		})
	}
	sources := w.reconciler.Sources
	if len(w.config.KeyFiles) > 0 {
		changed := detectChange(func() (string, error) {
			set, err := sources.FileKeys()
			return digest(set), err
		})
		changed()
		watch(filePoll, changed)
	}
	if sources.Cluster != nil {
		watch(clusterPoll, w.detectClusterChange(func() client.Survey { return sources.Cluster.Glance(ctx) }))
	}
	if w.server != nil {
		watch(ledgerPoll, detectChange(func() (string, error) { return w.reconciler.FollowLedger(ctx) }))
	}
}

func (w *worker) requestPass() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// detectChange counts a source's failing or recovering as a change. So is the
// first look, since nothing says that a pass saw the same.
func detectChange(read func() (string, error)) func() bool {
	type look struct {
		content       string
		taken, failed bool
	}
	var last look
	return func() bool {
		content, err := read()
		previous := last
		last = look{content: content, taken: true, failed: err != nil}
		return last != previous
	}
}

// detectClusterChange also asks for a pass for a key that the last one happened not to be shown.
func (w *worker) detectClusterChange(glance func() client.Survey) func() bool {
	var looks [][]string
	var last []string
	return func() bool {
		survey := glance()
		var answers []string
		for _, a := range slices.Concat(survey.Front, survey.Replicas) {
			answers = append(answers, fmt.Sprint(a.URL, a.Err == nil, digest(a.Keys)))
		}
		looks = append(looks[max(0, len(looks)-steadyLooks+1):], answers)
		previous := last
		last = slices.Compact(slices.Sorted(slices.Values(slices.Concat(looks...))))

		union, _ := survey.Keys() // a clash is a change, too
		isNews := w.reconciler.IsNews(union)
		if previous == nil {
			return isNews
		}
		return !slices.Equal(last, previous) || isNews && !w.retrying.Load()
	}
}

func digest(set keys.Set) (text string) {
	for _, key := range set.Keys() {
		text += key.Fingerprint() + key.ID() + "\n"
	}
	return text
}

func every(ctx context.Context, period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}

package rotation_test

import (
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/reconcile/reconciletest"
	"github.com/irsad/irsad/internal/rotation"
	"github.com/irsad/irsad/internal/source/sourcetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

const cacheWait = time.Hour

func rotate(t *testing.T, env *reconciletest.Env, offered ...keys.Key) (rotation.Guide, error) {
	t.Helper()
	return rotation.Rotate(t.Context(), env.NewProcess(), rotation.Options{Offered: testkeys.Set(offered...), CacheWait: cacheWait})
}

func TestRotationPublishesTheNextKeyFirstAndDropsTheOldKeyLast(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		old := env.Cluster.Signer.Public
		next := sourcetest.NewKeyPair()
		for _, stage := range []struct {
			before func()
			want   rotation.Step
		}{
			{func() {}, rotation.WaitForCaches},
			{func() { env.AdvanceClock(cacheWait + time.Minute) }, rotation.Verify},
			{func() { env.Cluster.Keys = []keys.Key{old, next.Public} }, rotation.Sign},
			{func() { env.Cluster.Signer = next }, rotation.WaitForTokens},
			{func() { env.AdvanceClock(reconciletest.Retention + time.Minute) }, rotation.Remove},
		} {
			stage.before()
			if guide := testkeys.Must(rotate(t, env, next.Public)); guide.Step != stage.want {
				t.Fatalf("the step is %s, want %s", guide.Step, stage.want)
			}
			env.WantPublished(old, next.Public)
		}

		env.Cluster.Keys = []keys.Key{next.Public}
		if guide := testkeys.Must(rotate(t, env)); guide.Step != rotation.Done {
			t.Errorf("the step is %s, want it done", guide.Step)
		}
		env.WantPublished(next.Public)
	})
}

func TestRotationIsRefused(t *testing.T) {
	for name, test := range map[string]struct {
		offered    []keys.Key
		clusterErr error
	}{
		"with no next key":             {},
		"with two new keys":            {offered: []keys.Key{testkeys.New(), testkeys.New()}},
		"while the API server is down": {offered: []keys.Key{testkeys.New()}, clusterErr: sourcetest.ErrDown},
	} {
		t.Run(name, func(t *testing.T) {
			reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
				env.Cluster.Err = test.clusterErr
				if _, err := rotate(t, env, test.offered...); err == nil {
					t.Error("the rotation began")
				}
				env.WantWrites("")
			})
		})
	}
}

func TestAbortUnpublishesTheNextKeyOnlyIfEverySourceAnswers(t *testing.T) {
	for name, silence := range map[string]func(*sourcetest.Cluster){
		"the API server is down":     func(cluster *sourcetest.Cluster) { cluster.Err = sourcetest.ErrDown },
		"its replicas do not answer": func(cluster *sourcetest.Cluster) { cluster.AreReplicasSilent = true },
	} {
		t.Run(name, func(t *testing.T) {
			reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
				next := testkeys.New()
				testkeys.Must(rotate(t, env, next))
				healthy := *env.Cluster

				silence(env.Cluster)
				_, err := rotation.Abort(t.Context(), env.NewProcess())
				if err == nil || !strings.Contains(err.Error(), sourcetest.ErrDown.Error()) {
					t.Errorf("the error is %v, want a refusal that gives the source's error", err)
				}
				env.WantPublished(env.Cluster.Signer.Public, next)

				env.Cluster = &healthy
				testkeys.Must(rotation.Abort(t.Context(), env.NewProcess()))
				env.WantPublished(env.Cluster.Signer.Public)
			})
		})
	}
}

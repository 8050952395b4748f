package state_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile/reconciletest"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/source/sourcetest"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

// fakeServer holds the keys that a daemon would serve.
type fakeServer struct{ served keys.Set }

func (s *fakeServer) Publish(set keys.Set) { s.served = set }
func (s *fakeServer) Withdraw()            { s.served = keys.Set{} }

func wantServed(t *testing.T, server *fakeServer, want ...keys.Key) {
	t.Helper()
	if !server.served.Equal(testkeys.Set(want...)) {
		t.Errorf("the server has the keys %s, want %s", server.served, testkeys.Set(want...))
	}
}

// newKeeper returns the Keeper of a serving daemon that has just started.
func newKeeper(env *reconciletest.Env) (*state.Keeper, *fakeServer) {
	server := &fakeServer{}
	keeper := env.NewProcess().Keeper
	keeper.IsServed = true
	keeper.Server = server
	return keeper, server
}

func readAndRecover(t *testing.T, keeper *state.Keeper) state.Recovered {
	t.Helper()
	stored, err := keeper.Read(t.Context())
	return keeper.Recover(t.Context(), state.Reading{Stored: stored, Err: err})
}

func addAccount(roleARN string) state.Edit {
	return state.Always(func(l ledger.Ledger, _ time.Time) ledger.Ledger { return l.WithAccountRoles([]string{roleARN}) })
}

// revokeSigningKey revokes the cluster's only key in the stored ledger, behind the back of the Keeper under test.
func revokeSigningKey(t *testing.T, env *reconciletest.Env) {
	t.Helper()
	revoke := func(l ledger.Ledger, _ time.Time) ledger.Ledger { return l.Revoke(env.Cluster.Signer.Public) }
	testkeys.Must(env.NewProcess().Keeper.Edit(t.Context(), state.Always(revoke)))
}

func TestKeysAreServedOnlyAfterRecover(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		keeper, server := newKeeper(env)
		testkeys.Must(keeper.Read(t.Context()))
		testkeys.Must(keeper.Follow(t.Context()))
		wantServed(t, server)

		readAndRecover(t, keeper)
		wantServed(t, server, env.Cluster.Keys...)
	})
}

func TestLedgerThatTheProviderDoesNotNameIsNotServed(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		env.IAM.Tags.Ledger = "another"
		keeper, server := newKeeper(env)

		if found := readAndRecover(t, keeper); found.Verdict != ledger.Replaced {
			t.Errorf("the verdict is %v, want Replaced", found.Verdict)
		}
		wantServed(t, server)
	})
}

func TestFollowServesARevocationAndIgnoresALaterRestore(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		keeper, server := newKeeper(env)
		readAndRecover(t, keeper)
		backup := env.Ledger.Data()

		revokeSigningKey(t, env)
		testkeys.Must(keeper.Follow(t.Context()))
		wantServed(t, server)

		env.Ledger.Set(backup)
		testkeys.Must(keeper.Follow(t.Context()))
		wantServed(t, server)
	})
}

func TestSpareStandsInAfterARestartUnlessTheClusterIsAnother(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		spare := state.Spare{Ledger: &storetest.Memory{}}
		before, _ := newKeeper(env)
		before.Spare = spare
		readAndRecover(t, before)
		if err := before.SaveSpare(t.Context(), ledger.Proof{}); err != nil {
			t.Fatal(err)
		}
		env.Ledger.Set(nil)

		restarted, server := newKeeper(env)
		readAndRecover(t, restarted)
		wantServed(t, server)

		restarted.Spare = spare
		readAndRecover(t, restarted)
		wantServed(t, server, env.Cluster.Keys...)

		rebuilt := source.Sources{Cluster: sourcetest.NewCluster(reconciletest.IssuerURL)}
		restarted.ReviewSources(rebuilt.Look(t.Context()), false)
		wantServed(t, server)
	})
}

func TestEditKeepsWhatAnotherWriterAdded(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		env.Ledger.BeforeWrite = func() error {
			env.Ledger.BeforeWrite = nil
			_, err := env.NewProcess().Keeper.Edit(t.Context(), addAccount("first"))
			return err
		}
		keeper := env.NewProcess().Keeper
		edited := testkeys.Must(keeper.Edit(t.Context(), addAccount("second")))
		if !slices.Equal(edited.AccountRoles, []string{"first", "second"}) {
			t.Errorf("the ledger has the roles %v, want both writers'", edited.AccountRoles)
		}
		env.WantWrites("write ledger, write ledger")

		testkeys.Must(keeper.Edit(t.Context(), addAccount("second")))
		env.WantWrites("")
	})
}

func TestEditRefusesALedgerThatItCannotUse(t *testing.T) {
	for name, spoil := range map[string]func(data []byte) []byte{
		"missing":          func([]byte) []byte { return nil },
		"damaged":          func(data []byte) []byte { return data[:len(data)/2] },
		"another issuer's": func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("oidc.test"), []byte("other.test")) },
	} {
		t.Run(name, func(t *testing.T) {
			reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
				env.Ledger.Set(spoil(env.Ledger.Data()))
				if _, err := env.NewProcess().Keeper.Edit(t.Context(), addAccount("role")); err == nil {
					t.Error("the edit was accepted")
				}
				env.WantWrites("")
			})
		})
	}
}

func TestGuardedWriteSeesATeardownThatBeganDuringThePass(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		writes := 0
		write := env.NewProcess().Keeper.NewRecords(plan.NewRecorder(nil)).UnlessDestroyed(func(context.Context) error {
			writes++
			return nil
		})
		if err := write(t.Context()); err != nil || writes != 1 {
			t.Errorf("before the teardown: got the error %v and %d writes", err, writes)
		}

		mark := func(l ledger.Ledger, _ time.Time) ledger.Ledger { return l.Withdraw() }
		testkeys.Must(env.NewProcess().Keeper.Edit(t.Context(), state.Always(mark)))
		if err := write(t.Context()); !errors.Is(err, state.ErrDestroyed) || writes != 1 {
			t.Errorf("during the teardown: got the error %v and %d writes", err, writes)
		}
	})
}

func TestDescribeKeys(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		process := env.NewProcess()
		missing := env.Cluster.Signer.Public
		active := env.Cluster.ReplaceKey().Public
		process.Apply(t.Context(), nil)
		unpublished := env.Cluster.AddKey().Public

		stored := testkeys.Must(process.Keeper.Read(t.Context()))
		got := map[string]state.KeyState{}
		for _, status := range state.DescribeKeys(stored, process.Sources.Look(t.Context()), process.Retention, state.Unpublished) {
			got[status.ID] = status.State
			if status.DropsAt.IsZero() == (status.State == state.Missing) {
				t.Errorf("a key that is %s drops at %v", status.State, status.DropsAt)
			}
		}
		want := map[string]state.KeyState{missing.ID(): state.Missing, active.ID(): state.Active, unpublished.ID(): state.Unpublished}
		if !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

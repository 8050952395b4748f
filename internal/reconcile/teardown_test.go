package reconcile_test

import (
	"io/fs"
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/reconcile/reconciletest"
	"github.com/irsad/irsad/internal/source/sourcetest"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

const teardownWrites = "write ledger, delete configmap, delete provider, write ledger, write jwks, delete discovery"

// destroy runs a teardown that must not be refused, in a new process.
func destroy(t *testing.T, env *reconciletest.Env, options publisher.TeardownOptions) reconcile.Teardown {
	t.Helper()
	result, err := env.NewProcess().Destroy(t.Context(), reconcile.Teardown{}, options, nil)
	if err != nil {
		t.Fatal(err)
	}
	if result.Done != (result.Err() == nil) {
		t.Errorf("Done is %v with the error %v", result.Done, result.Err())
	}
	return result
}

func TestTeardownMarksTheLedgerThenRemovesTrustThenHosting(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		result := destroy(t, env, publisher.TeardownOptions{})

		wantSteps(t, result.Report, "ledger changed, configmap changed, provider changed, documents changed, verify ok")
		env.WantWrites(teardownWrites)
		env.WantPublished()
	})
}

func TestSecondTeardownWritesNothing(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		destroy(t, env, publisher.TeardownOptions{})
		env.WantWrites(teardownWrites)

		wantSteps(t, destroy(t, env, publisher.TeardownOptions{}).Report, "configmap ok, provider ok, ledger ok, documents ok, verify ok")
		env.WantWrites("")
	})
}

// Roles do not stop a teardown. The plan lists them, so that the person who confirms it can decide.
func TestTeardownPlanListsRolesAndWritesNothing(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		env.IAM.Roles = []trust.Role{{Name: "uploads"}}
		process := env.NewProcess()
		planned := testkeys.Must(process.PlanTeardown(t.Context(), publisher.TeardownOptions{}))

		wantSteps(t, planned.Report, "ledger pending, configmap pending, provider pending, documents pending")
		env.WantWrites("")

		done := testkeys.Must(process.Destroy(t.Context(), planned, publisher.TeardownOptions{}, nil))
		env.WantWrites(teardownWrites)
		if !slices.Equal(planned.Roles, env.IAM.Roles) || !slices.Equal(done.Roles, env.IAM.Roles) {
			t.Errorf("the plan has the roles %v and the result %v, want %v", planned.Roles, done.Roles, env.IAM.Roles)
		}
	})
}

func TestTeardownNeedsNoCluster(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		env.Cluster.Err = sourcetest.ErrDown
		destroy(t, env, publisher.TeardownOptions{})
		env.WantWrites(teardownWrites)
	})
}

func TestTeardownRefusesToBegin(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*reconciletest.Env)
		want    error
	}{
		"from another cluster": {
			func(env *reconciletest.Env) { env.Cluster = sourcetest.NewCluster(reconciletest.IssuerURL) },
			ledger.ErrOtherCluster,
		},
		"if another host serves the issuer URL": {
			func(env *reconciletest.Env) { env.Web.CachedJWKS = issuer.JWKS(testkeys.Set(env.Cluster.Keys...)) },
			ledger.ErrMoved,
		},
		"without AWS credentials": {func(env *reconciletest.Env) { env.IAM.Err = fs.ErrPermission }, fs.ErrPermission},
	} {
		t.Run(name, func(t *testing.T) {
			reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
				test.prepare(env)

				_, err := env.NewProcess().PlanTeardown(t.Context(), publisher.TeardownOptions{})
				wantError(t, err, test.want)
				_, err = env.NewProcess().Destroy(t.Context(), reconcile.Teardown{}, publisher.TeardownOptions{}, nil)
				wantError(t, err, test.want)
				env.WantWrites("")
			})
		})
	}
}

func TestKeysStayWhileAProviderRemainsUnlessForced(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		env.IAM.DeleteErr = fs.ErrPermission

		wantSteps(t, destroy(t, env, publisher.TeardownOptions{}).Report, "ledger changed, configmap changed, provider failed, documents failed")
		env.WantPublished(env.Cluster.Keys...)

		// Roles still work, so a daemon keeps the keys current, but it creates nothing again.
		env.Cluster.AddKey()
		result := apply(t, env.NewProcess())
		wantSteps(t, result.Report, "keys ok, ledger changed, documents changed, read-back ok, provider failed, configmap skipped")
		wantError(t, result.Err(), state.ErrDestroyed)
		env.WantPublished(env.Cluster.Keys...)

		forced := destroy(t, env, publisher.TeardownOptions{Force: true})
		wantSteps(t, forced.Report, "configmap ok, provider failed, ledger changed, documents changed, verify ok")
		env.WantPublished()
	})
}

func TestTeardownFailsWhileACacheStillHasKeys(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		env.Web.CachedJWKS = env.JWKS.Data()
		result := destroy(t, env, publisher.TeardownOptions{})

		wantSteps(t, result.Report, "ledger changed, configmap changed, provider changed, documents changed, verify failed")
	})
}

func TestOnlyConsentRevivesADestroyedIssuer(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		running := env.NewProcess()
		apply(t, running)
		destroy(t, env, publisher.TeardownOptions{})
		env.WantWrites(teardownWrites)

		wantError(t, apply(t, running).Err(), state.ErrDestroyed)
		wantError(t, apply(t, env.NewProcess()).Err(), state.ErrDestroyed)
		env.WantWrites("")

		explicit := env.NewProcess()
		explicit.Consent.Revive = true
		wantState(t, apply(t, explicit), reconcile.StateReady)
		env.WantWrites("write ledger, write jwks, write discovery, write provider, write configmap")
		env.WantPublished(env.Cluster.Keys...)
	})
}

func TestRetryOfAnApplyDoesNotUndoALaterTeardown(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		env.Cluster.AddKey()
		env.JWKS.BeforeWrite = func() error { // The apply has written its ledger by now.
			env.JWKS.BeforeWrite = nil
			return destroy(t, env, publisher.TeardownOptions{}).Err()
		}
		explicit := env.NewProcess()
		explicit.Consent.Revive = true

		wantError(t, apply(t, explicit).Err(), state.ErrDestroyed)
		env.WantPublished()
	})
}

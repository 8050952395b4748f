package revocation_test

import (
	"io/fs"
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile/reconciletest"
	"github.com/irsad/irsad/internal/revocation"
	"github.com/irsad/irsad/internal/source/sourcetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

func revoke(t *testing.T, env *reconciletest.Env, key keys.Key) (revocation.Revocation, error) {
	t.Helper()
	process := env.NewProcess()
	planned, err := revocation.Plan(t.Context(), process, key.ID())
	if err != nil {
		t.Fatal(err)
	}
	return revocation.Revoke(t.Context(), process, planned)
}

// publishSecondKey returns a published key with which the cluster does not sign.
func publishSecondKey(t *testing.T, env *reconciletest.Env) keys.Key {
	t.Helper()
	second := env.Cluster.AddKey().Public
	env.NewProcess().Apply(t.Context(), nil)
	env.WantWrites("write ledger, write jwks")
	return second
}

func wantWarnings(t *testing.T, got []plan.Warning, want ...plan.WarningID) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(warning plan.Warning, id plan.WarningID) bool { return warning.ID == id }) {
		t.Errorf("the warnings are %v, want %v", got, want)
	}
}

func TestPlanWarnsOfWhatWouldStopWorking(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		warningsFor := func(key keys.Key) []plan.Warning {
			return testkeys.Must(revocation.Plan(t.Context(), env.NewProcess(), key.ID())).Warnings
		}
		signing := env.Cluster.Signer.Public
		wantWarnings(t, warningsFor(signing), plan.SigningKey, plan.NoKeyLeft)

		second := publishSecondKey(t, env)
		wantWarnings(t, warningsFor(signing), plan.SigningKey)
		wantWarnings(t, warningsFor(second))

		env.Cluster.TokenErr = kube.ErrNoToken // Any key may now be the one that signs.
		wantWarnings(t, warningsFor(second), plan.SigningKey)
		env.WantWrites("")
	})
}

func TestPlanRefusesAnUnknownKeyAndAMissingLedger(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		if _, err := revocation.Plan(t.Context(), env.NewProcess(), "mistyped"); err == nil {
			t.Error("an unknown key ID was accepted")
		}
		env.Ledger.Set(nil)
		if _, err := revocation.Plan(t.Context(), env.NewProcess(), env.Cluster.Signer.Public.ID()); err == nil {
			t.Error("settings that lead to no ledger were accepted")
		}
	})
}

func TestRevokedKeyStaysOutAlthoughTheClusterListsIt(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		leaked := publishSecondKey(t, env)
		env.IAM.Roles = []trust.Role{{Name: "uploads"}}

		done := testkeys.Must(revoke(t, env, leaked))
		if !done.Confirmed || !done.AreRolesKnown() || !slices.Equal(done.Roles, env.IAM.Roles) {
			t.Errorf("got %+v, want it confirmed and with the roles %v", done, env.IAM.Roles)
		}
		env.WantWrites("write ledger, write jwks, write provider")

		wantWarnings(t, env.NewProcess().Apply(t.Context(), nil).Warnings, plan.RevokedKey)
		env.WantPublished(env.Cluster.Signer.Public)
	})
}

func TestRevocationOutlastsARestoreOfTheStore(t *testing.T) {
	reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
		leaked := publishSecondKey(t, env)
		ledgerBackup := env.Ledger.Data()
		jwksBackup := env.JWKS.Data()
		testkeys.Must(revoke(t, env, leaked))

		env.Ledger.Set(ledgerBackup)
		env.JWKS.Set(jwksBackup)
		env.NewProcess().Apply(t.Context(), nil) // Only the provider's tags know of the revocation.
		env.WantPublished(env.Cluster.Signer.Public)
	})
}

func TestRevocationDuringAnOutage(t *testing.T) {
	for name, test := range map[string]struct {
		breakIt                       func(*reconciletest.Env)
		isRevoked, isConfirmed, fails bool
		warnings                      []plan.WarningID
	}{
		"the API server is down": {
			breakIt:   func(env *reconciletest.Env) { env.Cluster.Err = sourcetest.ErrDown },
			isRevoked: true, isConfirmed: true, warnings: []plan.WarningID{plan.SigningKey},
		},
		"IAM is down": {
			breakIt:   func(env *reconciletest.Env) { env.IAM.Err = sourcetest.ErrDown },
			isRevoked: true, isConfirmed: true, warnings: []plan.WarningID{plan.ProviderUntagged, plan.RolesUnknown},
		},
		"the issuer URL does not answer": {
			breakIt:   func(env *reconciletest.Env) { env.Web.Err = issuer.ErrUnreachable },
			isRevoked: true, warnings: []plan.WarningID{plan.Unconfirmed},
		},
		"a cache still has the key": {
			breakIt:   func(env *reconciletest.Env) { env.Web.CachedJWKS = env.JWKS.Data() },
			isRevoked: true, fails: true,
		},
		"the JWKS cannot be written": {
			breakIt: func(env *reconciletest.Env) { env.JWKS.BeforeWrite = func() error { return fs.ErrPermission } },
			fails:   true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			reconciletest.RunPublished(t, func(t *testing.T, env *reconciletest.Env) {
				leaked := publishSecondKey(t, env)
				test.breakIt(env)

				done, err := revoke(t, env, leaked)
				if done.RevokedAt.IsZero() == test.isRevoked || done.Confirmed != test.isConfirmed || (err != nil) != test.fails {
					t.Errorf("got RevokedAt %v, Confirmed %v and the error %v", done.RevokedAt, done.Confirmed, err)
				}
				wantWarnings(t, done.Warnings, test.warnings...)
			})
		})
	}
}

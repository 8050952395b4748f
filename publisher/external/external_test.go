package external

import (
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/publishertest"
)

var testIssuer = testkeys.Must(issuer.New("https://oidc.example.com", "openid/v1/jwks"))

// newHost has a folder that stands for the other party's storage, to which the Publisher has no access.
func newHost(t *testing.T) publishertest.Host {
	t.Helper()
	dir := publishertest.Dir(t.TempDir())
	get := func(path string) []byte { return testkeys.Must(dir.Read(path)) }
	return publishertest.Host{Publisher: Publisher{}, Issuer: testIssuer, Storage: dir, Get: get}
}

func TestConformance(t *testing.T) { publishertest.Run(t, newHost) }

func TestVerify(t *testing.T) {
	set := testkeys.Set
	current := testkeys.New()
	other := testkeys.New()
	for name, c := range map[string]struct {
		public, cluster keys.Set
		wantFailure     bool
		wantWarnings    []plan.WarningID
	}{
		"the same keys":            {public: set(current, other), cluster: set(current, other)},
		"an extra public key":      {public: set(current, other), cluster: set(current), wantWarnings: []plan.WarningID{plan.ForeignKey}},
		"no source of keys":        {public: set(current), wantWarnings: []plan.WarningID{plan.KeysUnchecked}},
		"one cluster key missing":  {public: set(current), cluster: set(current, other), wantFailure: true},
		"another cluster's issuer": {public: set(other), cluster: set(current), wantFailure: true},
		"an empty JWKS":            {cluster: set(current), wantFailure: true},
	} {
		t.Run(name, func(t *testing.T) {
			verifier := publishertest.NewDriver(t, newHost(t)).Read().(publisher.Verifier)
			recorder := plan.NewDryRun()
			err := verifier.Verify(recorder, issuer.Published{JWKSURL: testIssuer.JWKSURL(), Keys: c.public}, c.cluster)
			var warnings []plan.WarningID
			for _, warning := range recorder.Report().Warnings {
				warnings = append(warnings, warning.ID)
			}
			if (err != nil) != c.wantFailure || !slices.Equal(warnings, c.wantWarnings) {
				t.Errorf("got the error %v and the warnings %v", err, warnings)
			}
		})
	}
}

func TestDeleteBucketIsRefused(t *testing.T) {
	if (Publisher{}).BeginTeardown(t.Context(), plan.NewDryRun(), publisher.TeardownOptions{DeleteBucket: true}) == nil {
		t.Error("BeginTeardown accepts DeleteBucket for someone else's documents")
	}
}

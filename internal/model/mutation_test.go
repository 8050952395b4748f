//go:build long

package model

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

// A mutation replaces the one place in a file that has the sound text.
type mutation struct{ file, sound, broken string }

const (
	authorizeRules = "../ledger/authorize.go"
	proofRules     = "../ledger/proof.go"
	recoveryRules  = "../ledger/recovery.go"
	retentionRules = "../ledger/retention.go"
	madeRules      = "../ledger/made.go"

	youngMark = "a.LastCall.IsSet() || a.MissingSince.isOlder(retention.patience(), now)"
)

// brokenRules has several mutations for a rule that is upheld in several places.
var brokenRules = map[string][]mutation{
	// Retention.
	"a failed source misses no key": {{retentionRules, "s.Complete && seen.Len() > 0", "seen.Len() > 0"}},
	"an empty answer misses no key": {{retentionRules, "s.Complete && seen.Len() > 0", "s.Complete"}},
	"a missed key is retained": {
		{retentionRules, "while(a.MissingSince.isOlder(time.Duration(retention), now))", "while(a.MissingSince.IsSet())"},
		{retentionRules, "a.MissingSince.isOlder(time.Duration(retention), now) && a.LastCall", "a.LastCall"},
	},
	"there is a last call":         {{retentionRules, "a.LastCall.isOlder(retention.patience(), now)", "a.MissingSince.isOlder(time.Duration(retention)+time.Hour, now)"}},
	"a key goes in the end":        {{retentionRules, "case entry.isOver(retention, now):", "case false:"}},
	"a holder clears an old mark":  {{retentionRules, youngMark, "a.LastCall.IsSet()"}},
	"a holder leaves a young mark": {{retentionRules, youngMark, "true"}},
	"time is the store's":          {{"../ledger/stamp.go", "now.Sub(s.Time())", "time.Since(s.Time())"}},

	// The protocol.
	"each ledger write has other bytes": {
		{"../ledger/format.go", "rand.Text()", "rand.Text()[:0]"},
		{retentionRules, "max(l.Revision, previous.Revision) + 1", "0"},
	},
	"the JWKS has an epoch":                 {{"../ledger/seal.go", `return append(document, '\n'), nil`, "return issuer.JWKS(published), nil"}},
	"a revoked key stays out":               {{"../ledger/revocation.go", "return r.ID == key.ID() || r.Fingerprint == fingerprint", `return fingerprint == ""`}},
	"the ledger is written before the JWKS": {{"publish.go", "before, []Step{p.ledgerStep(d, site)}, after", "before, after, []Step{p.ledgerStep(d, site)}"}},
	"the sources are read after the ledger": {
		{"publish.go", "\tp.lookAtSources(ctx)\n", ""},
		{"publish.go", "found, err := p.readAndRecover(ctx, site)", "p.lookAtSources(ctx)\nfound, err := p.readAndRecover(ctx, site)"},
	},
	"the JWKS is written conditionally":              {{"documents.go", "return object.Swap(ctx, stored, data)", "fresh, _ := object.Read(ctx); return object.Swap(ctx, fresh, data)"}},
	"the ledger is written conditionally":            {{"ledger.go", "err = r.Ledger.Swap(ctx, seen, data)", "seen, _ = r.Ledger.Read(ctx)\nerr = r.Ledger.Swap(ctx, seen, data)"}},
	"an unsealed JWKS is mended from a fresh ledger": {{"decide.go", "if !needsFreshRead(d, site.jwks()) {", "if true {"}},
	"a published key is not trusted":                 {{"establish.go", "l, hosted := found.Ledger, site.jwks()", "l, hosted := found.Retain(site.jwks().keys), site.jwks()"}},
	"a foreign key is reported":                      {{"warnings.go", "if hosted.inStore && d.stored.usable() {", "if false {"}},
	"irsad's own older JWKS raises no alarm":         {{"warnings.go", "case d.next.SerialOf(hosted.data) > 0:", "case false:"}},

	// Authorize.
	"another cluster may not publish":       {{authorizeRules, "if l.IsOfAnotherUID(s) {", "if false {"}, {authorizeRules, "e.FromCluster.Len() > 0 && !proof.cluster", "false"}},
	"another cluster may not destroy":       {{"../ledger/teardown.go", "\tif l.ID != \"\" && l.isAnotherMembers(e) {", "\tif true {\nreturn l.checkNotMoved(e.Hosting)\n}\nif false {"}},
	"an old place leaves the provider":      {{"../ledger/teardown.go", "return l.checkNotMoved(e.Hosting)", "return nil"}},
	"an unrelated key file is refused":      {{authorizeRules, "files.Len() > 0 && !proof.files", "false"}},
	"a namesake must sign":                  {{proofRules, "case !slices.ContainsFunc(l.held(), e.Token.IsSignedBy):", "case false:"}},
	"a token must be fresh":                 {{"authorize.go", "if slices.Contains(fresh.Audiences, audience) {", "if true {"}},
	"a take-over voids proofs":              {{proofRules, "e.Earlier.term == proof.term && ", ""}, {proofRules, "proof = e.Earlier", "proof = e.Earlier\nproof.term = l.Owner.Term"}},
	"a reload keeps the proof of ownership": {{"memory.go", "r.proof = previous.proof.After(", "_ = previous.proof.After("}},

	// Recover.
	"a copy mends a backup":                {{recoveryRules, "\tswitch {\n\tcase l.Issuer != earlier.Issuer", "\tswitch {\n\tcase true:\nreturn l\n\tcase l.Issuer != earlier.Issuer"}},
	"a copy replaces a lost ledger":        {{recoveryRules, "case w.Copy != nil && (!w.HasJWKS || w.Copy.Seals(w.JWKS)):", "case false:"}},
	"a loss with no copy stops all writes": {{"establish.go", "isNew := found.Verdict == ledger.New && !hosted.exists", "isNew := true"}},
	"the JWKS shows a backup":              {{recoveryRules, "case l.isBehind(w.JWKS):", "case false:"}},
	"the provider shows a revocation":      {{"../ledger/tags.go", "revoked := l.revokedFingerprints()", "var revoked []string"}},
	"the provider shows a take-over":       {{recoveryRules, "isOwn && record.generation > l.Owner.Generation, ", ""}},
	"a process asks the provider first":    {{"recover.go", "return !hasAsked ||", "return hasAsked && false ||"}},
	"the provider shows a replaced CA":     {{"../ledger/tags.go", "if len(l.CA.Retired) == 0 {", "if true {"}},
	"a new ledger hears the provider late": {{recoveryRules, " || isOthers && !l.knowsOwnProvider()", ""}},
	"a restart keeps the spare's word":     {{"spare.go", "m.remember(decoded, false)", ""}},
	"a lost CA is put back":                {{"../ledger/ca.go", "append([]string{at.Stored}, at.Copies...)", "[]string{at.Stored}"}},
	"a later format is followed":           {{"recover.go", "r.memory.doubt(stored.Ledger, stored.usable() && r.isBoundTo(stored.Ledger))", ""}},
	"a rebuilt cluster ends the spare":     {{"memory.go", "m.isDisowned = m.ledger.IsOfAnotherUID(v.Sighting)", ""}},
	"an alarm outlasts a restart":          {{"../ledger/suspicion.go", "while(found == unexplained)", "while(false)"}},

	// The record of what irsad makes.
	"a former URL's provider is on record": {
		{madeRules, `if l.Issuer != "" && l.Issuer != url {`, "l.Providers, l.Thumbprints = slices.DeleteFunc(slices.Clone(l.Providers), func(Provider) bool { return l.Issuer != url }), nil\nif false {"},
		{"teardown_trust.go", "if t.DeleteBucket {", "if false {"},
	},
	"a provider is announced first":         {{madeRules, "return p.ARN == arn && slices.ContainsFunc(p.Creations, isLive)", "return false && isLive(Creation{})"}},
	"no provider is made after the mark":    {{"provider.go", "id, now), checkNotLeaving(l)", "id, now), nil"}},
	"further accounts are on record":        {{madeRules, "lists.SortedUnion(l.AccountRoles, roleARNs)", "nil"}},
	"an issuer hosted elsewhere has a mark": {{"teardown.go", "return l.Withdraw().Destroy(), nil", "return l, nil"}},
	"a replaced CA loses its trust":         {{"../iam/diff.go", "if len(want.Thumbprints) > 0 {", "if false {"}},

	// Shared settings.
	"the longer retention wins":  {{"../ledger/settings.go", "max(l.Settings.KeyRetention, own)", "own"}},
	"audiences are shared":       {{"../ledger/settings.go", "l.Settings.Audiences = slices.Clone(chosen)", ""}},
	"audiences are written once": {{"decide.go", "(isFirstPass || len(l.Settings.Audiences) == 0)", "true"}},
}

// TestModelCatchesEachBrokenRule builds irsad with one rule broken, and plays the model on that.
func TestModelCatchesEachBrokenRule(t *testing.T) {
	for rule, mutations := range brokenRules {
		t.Run(rule, func(t *testing.T) {
			overlay := overlayFor(t, mutations)
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestModel$", ".", "-histories=20000").CombinedOutput()
			_, verdict, caught := strings.Cut(string(output), "the history with ")
			if !caught {
				t.Fatalf("the model did not notice:\n%s", output)
			}
			t.Log(strings.SplitN(verdict, "\n", 2)[0])
		})
	}
}

// overlayFor returns the file for the -overlay flag of go.
func overlayFor(t *testing.T, mutations []mutation) string {
	t.Helper()
	mutants := map[string]string{}
	for _, m := range mutations {
		path := testkeys.Must(filepath.Abs(m.file))
		source := string(testkeys.Must(os.ReadFile(cmp.Or(mutants[path], path))))
		if strings.Count(source, m.sound) != 1 {
			t.Fatalf("%s does not have %q exactly once", m.file, m.sound)
		}
		mutants[path] = write(t, "mutant.go", []byte(strings.Replace(source, m.sound, m.broken, 1)))
	}
	return write(t, "overlay.json", testkeys.Must(json.Marshal(struct{ Replace map[string]string }{mutants})))
}

func write(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

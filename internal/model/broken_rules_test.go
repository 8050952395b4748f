package model

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

// A mutation replaces the one place in a file, named from internal/, that has the sound text.
type mutation struct{ file, sound, broken string }

func (m mutation) path() string { return testkeys.Must(filepath.Abs(filepath.Join("..", m.file))) }

// TestEachMutationStillApplies is quick, so that whoever rewrites a rule hears of its mutation at once.
func TestEachMutationStillApplies(t *testing.T) {
	for rule, mutations := range brokenRules {
		for _, m := range mutations {
			if count := strings.Count(string(testkeys.Must(os.ReadFile(m.path()))), m.sound); count != 1 {
				t.Errorf("%s: %s has %q %d times, and not once", rule, m.file, m.sound, count)
			}
		}
	}
}

// brokenRules has several mutations for a rule that is upheld in several places.
var brokenRules = map[string][]mutation{
	// Retention.
	"a failed source misses no key": {
		{"ledger/key_aging.go", "s.Complete && seen.Len() > 0", "seen.Len() > 0"},
	},
	"an empty answer misses no key": {
		{"ledger/key_aging.go", "s.Complete && seen.Len() > 0", "s.Complete"},
	},
	"a missed key is retained": {
		{"ledger/key_aging.go", "setWhile(a.isRetentionOver(retention, now))", "setWhile(a.MissingSince.IsSet())"},
		{"ledger/key_aging.go", "a.isRetentionOver(retention, now) && a.LastCall", "a.LastCall"},
	},
	"there is a last call": {
		{
			"ledger/key_aging.go",
			"a.LastCall.isOlderThan(retention.gracePeriod(), now)",
			"a.MissingSince.isOlderThan(time.Duration(retention)+time.Hour, now)",
		},
	},
	"a key goes in the end": {
		{"ledger/key_aging.go", "case entry.hasExpired(retention, now):", "case false:"},
	},
	"a holder clears an old mark": {
		{"ledger/key_aging.go", "a.LastCall.IsSet() || a.MissingSince.isOlderThan(retention.gracePeriod(), now)", "a.LastCall.IsSet()"},
	},
	"a holder leaves a young mark": {
		{"ledger/key_aging.go", "a.LastCall.IsSet() || a.MissingSince.isOlderThan(retention.gracePeriod(), now)", "true"},
	},
	"time is the store's": {
		{"ledger/timestamp.go", "now.Sub(s.Time())", "time.Since(s.Time())"},
	},

	// The protocol.
	"each ledger write has other bytes": {
		{"ledger/format.go", "rand.Text()", "rand.Text()[:0]"},
		{"ledger/next_version.go", "max(l.Revision, previous.Revision) + 1", "0"},
	},
	"the JWKS has an epoch": {
		{"ledger/jwks_seal.go", "return append(document, '\\n'), nil", "return issuer.JWKS(published), nil"},
	},
	"a revoked key stays out": {
		{"ledger/revocation.go", "return r.ID == key.ID() || r.Fingerprint == fingerprint", "return fingerprint == \"\""},
	},
	"the ledger is written before the JWKS": {
		{"reconcile/publish.go", "[]plan.Step{p.ledgerStep(d, site)}, planned.After", "planned.After, []plan.Step{p.ledgerStep(d, site)}"},
	},
	"the sources are read after the ledger": {
		{"reconcile/publish.go", "\tp.lookAtSources(ctx)\n\tp.recorder.Record", "\tp.recorder.Record"},
		{"reconcile/publish.go", "found, err := p.readAndRecover", "p.lookAtSources(ctx)\nfound, err := p.readAndRecover"},
	},
	"the JWKS is written conditionally": {
		{
			"../publisher/documents.go",
			"return document.Swap(ctx, seen, data)",
			"fresh, _ := document.Read(ctx); return document.Swap(ctx, fresh, data)",
		},
	},
	"the ledger is written conditionally": {
		{"state/keeper.go", "if err := k.Ledger.Swap(", "seen, _ = k.Ledger.Read(ctx)\nif err := k.Ledger.Swap("},
	},
	"an unsealed JWKS is repaired from a fresh ledger": {
		{"reconcile/decide.go", "if !mayBeStaleRead(d, site.Hosted()) {", "if true {"},
	},
	"a published key is not trusted": {
		{"reconcile/base_ledger.go", "\tl := found.Ledger\n", "found.Ledger = found.Retain(hosted.Keys)\nl := found.Ledger\n"},
	},
	"a foreign key is reported": {
		{"reconcile/warnings.go", "if !hosted.IsStored || !d.stored.IsUsable() {", "if true {"},
	},
	"irsad's own older JWKS raises no alarm": {
		{"reconcile/warnings.go", "d.next.SerialOf(hosted.Data) > 0", "false"},
	},

	// Authorize.
	"another cluster may not publish": {
		{"ledger/authorize.go", "if l.IsOfAnotherUID(s) {", "if false {"},
		{"ledger/authorize.go", "e.FromCluster.Len() > 0 && !proof.isClusterProven", "false"},
	},
	"another cluster may not destroy": {
		{
			"ledger/teardown.go",
			"\tif l.ID != \"\" && l.belongsToOtherMember(e.MemberUID) {",
			"\tif true {\nreturn l.checkNotMoved(e.Hosting)\n}\nif false {",
		},
	},
	"an old place leaves the provider": {
		{"ledger/teardown.go", "return l.checkNotMoved(e.Hosting)", "return nil"},
	},
	"an unrelated key file is refused": {
		{"ledger/authorize.go", "fileKeys.Len() > 0 && !proof.areFilesProven", "false"},
	},
	"a namesake must sign": {
		{"ledger/proof.go", "case !slices.ContainsFunc(l.heldKeys(), token.IsSignedBy):", "case false:"},
	},
	"a token must be fresh": {
		{"reconcile/authorize.go", "if slices.Contains(fresh.Audiences, audience) {", "if true {"},
	},
	"a take-over voids proofs": {
		{"ledger/proof.go", "e.Earlier.term == proof.term && ", ""},
		{"ledger/proof.go", "proof = e.Earlier", "proof = e.Earlier\nproof.term = l.Owner.Term"},
	},
	"a reload keeps the proof of ownership": {
		{
			"reconcile/reconciler.go",
			"r.Memory.proof = r.Memory.proof.AfterReload(",
			"r.Memory.proof, _ = ledger.Proof{}, r.Memory.proof.AfterReload(",
		},
	},

	// Recover.
	"a copy repairs a backup": {
		{"ledger/recovery.go", "if !isSameIssuer {", "if true || !isSameIssuer {"},
	},
	"a copy replaces a lost ledger": {
		{"ledger/recovery.go", "case w.Copy != nil && (!w.HasJWKS || w.Copy.Seals(w.JWKS)):", "case false:"},
	},
	"a loss with no copy stops all writes": {
		{"reconcile/new_ledger.go", "isNew := found.Verdict == ledger.New && !published.Exists", "isNew := true"},
	},
	"the JWKS shows a backup": {
		{"ledger/recovery.go", "case l.isBehindJWKS(w.JWKS):", "case false:"},
	},
	"the provider shows a revocation": {
		{"ledger/provider_tags.go", "revoked := l.revokedFingerprints()", "var revoked []string"},
	},
	"the provider shows a take-over": {
		{"ledger/recovery.go", "isRecordOwn && record.generation > l.Owner.Generation", "false"},
	},
	"a process asks the provider first": {
		{"state/recover.go", "return !k.hasAskedProvider() || isUnsealed", "return isUnsealed"},
	},
	"the provider shows a replaced CA": {
		{"ledger/provider_tags.go", "if len(l.CA.Retired) == 0 {", "if true {"},
	},
	"a new ledger hears the provider late": {
		{"ledger/recovery.go", " || (isTaggedByOther && !l.hasProviderInOwnAccount())", ""},
	},
	"a restart keeps the spare's word": {
		{"state/spare.go", "k.Memory.remember(decoded, false)", ""},
	},
	"a lost CA is put back": {
		{"ledger/ca.go", "append([]string{found.Stored}, found.Copies...)", "[]string{found.Stored}"},
	},
	"a later format is followed": {
		{"state/serving.go", "k.Memory.noteUnwritable(stored.Ledger, stored.IsUsable() && k.IsBoundTo(stored.Ledger))", ""},
	},
	"a rebuilt cluster ends the spare": {
		{"state/memory.go", "m.isOtherCluster = m.ledger.IsOfAnotherUID(view.Observation)", ""},
	},
	"an alarm outlasts a restart": {
		{"ledger/unexplained_keys.go", "setWhile(status == needsMark)", "setWhile(false)"},
	},

	// The record of what irsad makes.
	"a former URL's provider is on record": {
		{
			"ledger/former_issuers.go",
			"if l.Issuer != \"\" && l.Issuer != url {",
			"l.Providers, l.Thumbprints = slices.DeleteFunc(slices.Clone(l.Providers), " +
				"func(Provider) bool { return l.Issuer != url }), nil\nif false {",
		},
		{"reconcile/teardown.go", "if t.DeleteBucket {", "if false {"},
	},
	"a provider is announced first": {
		{"ledger/providers.go", "return p.ARN == arn && slices.ContainsFunc(p.Creations, isLive)", "return false && isLive(Creation{})"},
	},
	"no provider is made after the mark": {
		{"trust/awsiam/provider.go", "state.CheckNotDestroyed(l)", "nil"},
	},
	"further accounts are on record": {
		{"ledger/providers.go", "lists.SortedUnion(l.AccountRoles, roleARNs)", "nil"},
	},
	"an issuer hosted elsewhere has a mark": {
		{"reconcile/teardown_mark.go", "return l.Withdraw().Destroy(), nil", "return l, nil"},
	},
	"a replaced CA loses its trust": {
		{"aws/iam/provider_diff.go", "if len(want.Thumbprints) > 0 { //", "if false { //"},
	},

	// Shared settings.
	"the longer retention wins": {
		{"ledger/settings.go", "max(l.Settings.KeyRetention, own)", "own"},
	},
	"audiences are shared": {
		{"ledger/settings.go", "l.Settings.Audiences = slices.Clone(chosen)", "_ = slices.Clone(chosen)"},
	},
	"audiences are written once": {
		{"reconcile/settings.go", "(isFirstPass || len(l.Settings.Audiences) == 0)", "true"},
	},
}

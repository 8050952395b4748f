//go:build long

package reconcile

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

// TestModelCatchesEachBrokenRule builds irsad with one rule of the protocol broken, and plays the model on that.
func TestModelCatchesEachBrokenRule(t *testing.T) {
	const retention, seal = "../ledger/retention.go", "../ledger/seal.go"
	const readsInOrder = `stored, err := p.readLedger(ctx)
	if err = site.follow(ctx, p, stored, err); err != nil {
		p.fail(StepLedger, err)
		return err
	}
	p.lookAtSources(ctx)`
	for _, m := range []struct{ rule, file, sound, broken string }{
		{"a failed source misses no key", retention, "s.Complete && seen.Len() > 0", "seen.Len() > 0"},
		{"an empty answer misses no key", retention, "s.Complete && seen.Len() > 0", "s.Complete"},
		{"a missed key is retained", retention, "a.MissingSince.isOlder(time.Duration(retention), now)", "a.MissingSince.IsSet()"},
		{"there is a last call", retention, "a.MissingSince.IsSet() && a.LastCall.isOlder(retention.patience(), now)", "a.MissingSince.isOlder(time.Duration(retention)+time.Hour, now)"},
		{"a key goes in the end", retention, "case entry.isOver(retention, now):", "case false:"},
		{"a holder clears an old mark", retention, "a.LastCall.IsSet() || a.MissingSince.isOlder(retention.patience(), now)", "a.LastCall.IsSet()"},
		{"a holder leaves a young mark", retention, "a.LastCall.IsSet() || a.MissingSince.isOlder(retention.patience(), now)", "true"},
		{"time is the store's", "../ledger/stamp.go", "now.Sub(s.Time())", "time.Since(s.Time())"},
		{"each ledger write has a nonce", "../ledger/format.go", "rand.Text()", "rand.Text()[:0]"},
		{"the JWKS has an epoch", seal, "return append(document, '\\n'), nil", "return issuer.JWKS(published), nil"},
		{"a revoked key stays out", "../ledger/revocation.go", "return r.ID == key.ID() || r.Fingerprint == key.Fingerprint()", "return false"},
		{"a stranger is refused", "../ledger/owner.go", "s.FromFiles.Len() > 0 && !proof.files", "false"},
		{"the ledger is written before the JWKS", "publish.go", "before, []Step{p.ledgerStep(d, site)}, after", "before, after, []Step{p.ledgerStep(d, site)}"},
		{"the sources are read after the ledger", "publish.go", readsInOrder, "p.lookAtSources(ctx)\n" + strings.TrimSuffix(readsInOrder, "p.lookAtSources(ctx)")},
		{"the JWKS is written conditionally", "documents.go", "{ return object.Swap(ctx, stored, data) }", "{ fresh, _ := object.Read(ctx); return object.Swap(ctx, fresh, data) }"},
		{"the ledger is written conditionally", "ledger.go", "err = r.Ledger.Swap(ctx, seen, data)", "seen, _ = r.Ledger.Read(ctx)\n\t\terr = r.Ledger.Swap(ctx, seen, data)"},
		{"a lost ledger stops all writes", "decide.go", "!hosted.exists && stored.damage == nil {", "stored.damage == nil {"},
		{"a ledger is created only after a second look", "decide.go", "if !d.stored.usable() && !site.jwks().exists {", "if false {"},
		{"a ledger older than its JWKS stops all writes", "decide.go", "if l.IsBehind(hosted.data) {", "if false {"},
		{"an unsealed JWKS is mended from a fresh ledger", "decide.go", "if !needsFreshRead(d, site.jwks()) {", "if true {"},
		{"a published key is not trusted", "decide.go", "l := stored.known\n\tif !p.isBoundTo", "l := stored.known.Retain(hosted.keys)\n\tif !p.isBoundTo"},
		{"a foreign key is reported", "warnings.go", "if hosted.inStore && d.stored.usable() {", "if false {"},
		{"irsad's own older JWKS raises no alarm", "warnings.go", "case d.next.SerialOf(hosted.data) > 0:", "case false:"},
	} {
		t.Run(m.rule, func(t *testing.T) {
			path := testkeys.Must(filepath.Abs(m.file))
			source := string(testkeys.Must(os.ReadFile(path)))
			if strings.Count(source, m.sound) != 1 {
				t.Fatalf("%s does not have %q exactly once", m.file, m.sound)
			}
			mutant := write(t, "mutant.go", []byte(strings.Replace(source, m.sound, m.broken, 1)))
			overlay := write(t, "overlay.json", testkeys.Must(json.Marshal(struct{ Replace map[string]string }{map[string]string{path: mutant}})))

			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestModel$", ".", "-histories=20000").CombinedOutput()
			_, verdict, caught := strings.Cut(string(output), "the history with ")
			if !caught {
				t.Fatalf("the model did not notice:\n%s", output)
			}
			t.Log(strings.SplitN(verdict, "\n", 2)[0])
		})
	}
}

func write(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

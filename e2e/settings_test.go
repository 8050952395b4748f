package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// applyAfter ages the ledger by wait, and then again by enough for a key's last call. It runs apply after each.
func (s *scenario) applyAfter(wait time.Duration, args ...string) {
	s.Helper()
	for _, by := range []time.Duration{wait, 2 * time.Hour} {
		s.ageLedger(by)
		s.irsad(append([]string{"apply"}, args...)...).succeeds()
	}
}

func TestIssuerKeepsItsLongestRetention(t *testing.T) {
	t.Parallel()
	week := []string{"--key-retention", "168h"}
	for name, c := range map[string]struct{ first, second []string }{
		"set at the start": {first: week},
		"lengthened later": {second: week},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, moto...).inBucket()
			current, old := s.withKey(), theLab.NewECKey()
			s.irsad(append([]string{"apply", "--key", old.PublicFile}, c.first...)...).succeeds()
			s.irsad(append([]string{"apply"}, c.second...)...).succeeds()

			s.withNewHome().applyAfter(30 * time.Hour)
			s.publishes(current.ID, old.ID)

			s.applyAfter(140 * time.Hour)
			s.publishes(current.ID)
		})
	}
}

func TestShorterRetentionNeedsItsOwnFlag(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	current, old := s.withKey(), theLab.NewECKey()
	s.irsad("apply", "--key", old.PublicFile, "--key-retention", "168h").succeeds()
	warns := func(args ...string) bool {
		return s.irsad(append([]string{"apply", "-o", "json"}, args...)...).succeeds().hasWarning("retention-kept")
	}

	equal(t, "the default warns", warns(), false)
	equal(t, "a shorter retention warns", warns("--key-retention", "3h"), true)
	s.applyAfter(4*time.Hour, "--key-retention", "3h")
	s.publishes(current.ID, old.ID)

	equal(t, "a shorter retention warns with consent", warns("--key-retention", "3h", "--shorten-retention"), false)
	s.applyAfter(0, "--key-retention", "3h")
	s.publishes(current.ID)
}

func TestDaemonsWithDifferentAudiencesSettle(t *testing.T) {
	t.Parallel()
	for audience, differs := range map[string]bool{"vault": true, "sts.amazonaws.com": false} {
		t.Run(audience, func(t *testing.T) {
			s := newScenario(t, kubernetes...).inBucket()
			apiProxy := s.withCluster(sharedCluster())
			first := s.startDaemon("--audience", "sts.amazonaws.com", shortInterval).awaitUpToDate()
			second := s.withNewHome().startDaemon("--audience", audience, shortInterval)
			second.finishPasses(2)
			first.finishPasses(2)

			settled := apiProxy.Writes.Load()
			second.finishPasses(2)
			first.finishPasses(2)
			equal(t, "further writes to the cluster", apiProxy.Writes.Load()-settled, 0)
			// If the issuer has the audiences of both daemons, it overrules the settings of each.
			warns := first.hasWarning("audiences-kept") || second.hasWarning("audiences-kept")
			equal(t, "a daemon warns", warns, differs)
		})
	}
}

func TestRepairThatKeepsBeingUndoneNeedsAPerson(t *testing.T) {
	const edited = "edited-by-the-test"
	s := newScenario(t, kubernetes...).inBucket()
	s.withCluster(sharedCluster())
	d := s.startDaemon(shortInterval).awaitUpToDate()
	isAlarmed := func() bool { return d.hasWarning("repeated-repair") && d.metric("irsad_needs_person") == 1 }
	edit := func() {
		s.inNamespace(http.MethodPatch, "configmaps/trust", `{"data":{"provider-arn":"`+edited+`"}}`)
	}
	isRepaired := func() bool { return !strings.Contains(s.inNamespace(http.MethodGet, "configmaps/trust", ""), edited) }

	edit()
	d.awaitSoon("the ConfigMap is repaired", isRepaired)
	d.finishPasses(2)
	equal(t, "one edit was warned of", strings.Contains(d.Output(), "repeated-repair"), false)
	equal(t, "irsad_needs_person after one edit", d.metric("irsad_needs_person"), 0)

	const mostEdits = 12
	wasAlarmed := false
	for edits := 0; edits < mostEdits && !wasAlarmed; edits++ {
		edit()
		d.awaitSoon("it repairs the ConfigMap, or raises the alarm", func() bool {
			wasAlarmed = isAlarmed()
			return wasAlarmed || isRepaired()
		})
	}
	if !wasAlarmed {
		t.Errorf("no alarm after %d repairs; the daemon printed:\n%s", mostEdits, d.Output())
	}
}

package reconcile

import (
	"slices"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/shell"
)

// withOwnSettings writes this process's settings into the ledger, where all processes of the issuer share them.
// The longer retention wins. No such rule decides between two lists of audiences or two hosts, so only a process's first pass
// writes those. Two processes with different settings would otherwise overwrite each other for ever.
func (p *pass) withOwnSettings(l ledger.Ledger) ledger.Ledger {
	l = p.Registrar.WithAccounts(p.recorder, l)
	if p.Keeper.HoldsKeys {
		l = l.WithRetention(p.Retention, p.consent.ShortenRetention)
	}
	if p.amendment != nil {
		return l
	}
	isFirstPass := !p.Memory.hasSharedSettings
	if p.AreAudiencesChosen && (isFirstPass || len(l.Settings.Audiences) == 0) {
		l = l.WithAudiences(p.Audiences)
	}
	if isFirstPass || l.Hosting.Place == "" {
		l.Hosting.Place = p.Publisher.Facts().Place
	}
	return l
}

// followSharedSettings has the rest of the pass go by the issuer's settings, and warns where they overrule the process's.
func (p *pass) followSharedSettings(l ledger.Ledger) {
	p.retention = l.RetentionFor(p.Retention)
	if p.retention != p.Retention && p.IsRetentionChosen {
		p.recorder.Warnf(plan.RetentionKept, "the issuer keeps its key retention of %s, which is longer than --key-retention %s; "+
			"to shorten it, give every irsad the new value, and run `irsad apply --shorten-retention` once",
			time.Duration(p.retention), time.Duration(p.Retention))
	}
	shared := l.Settings.Audiences
	if len(shared) == 0 || slices.Equal(shared, p.Audiences) {
		return
	}
	p.audiences = shared
	p.recorder.Warnf(plan.AudiencesKept, "the issuer keeps its audiences %q, which were adopted or set by another irsad; "+
		"give every irsad the same, as with%s", shared, shell.RepeatFlag("--audience", shared))
}

package rotation

import (
	"time"

	"github.com/irsad/irsad/internal/ledger"
)

// A Step is what a rotation is waiting for.
type Step string

// The steps, in order, and the two ends.
const (
	Confirm       Step = "confirm"
	WaitForCaches Step = "wait-for-caches"
	Verify        Step = "verify"
	Sign          Step = "sign"
	WaitForTokens Step = "wait-for-tokens"
	Remove        Step = "remove"
	Done          Step = "done"
	Aborted       Step = "aborted"
)

// Steps returns the steps that a rotation goes through.
func Steps() []Step { return []Step{Confirm, WaitForCaches, Verify, Sign, WaitForTokens, Remove} }

// Evidence is one look at the issuer and the cluster. The lists name servers and files.
type Evidence struct {
	// Fetched is whether the issuer URL answered, and Public whether it had the next key.
	Fetched, Public bool
	// Silent are the sources that did not answer.
	Silent []string
	// Lacking are the sources that do not accept the next key yet, and Holding are those that still accept an old one.
	Lacking, Holding []string
	// SigningKnown is whether every server that answered has shown which key signs.
	SigningKnown bool
	// SigningNext are the servers that sign with the next key, and SigningOther are those that sign with another.
	SigningOther, SigningNext []string
	// Elsewhere describes the old keys that, going by the ledger, irsad on another node still sees.
	Elsewhere []string
}

// Waits are the two pauses that no check can replace: for STS to forget the old JWKS, and for the old key's tokens to expire.
type Waits struct {
	Caches, Tokens time.Duration
}

// A Position is where a rotation stands.
type Position struct {
	Step Step
	// Pending names what has yet to take the step.
	Pending []string
	// Until is the end of a wait, by the store's clock.
	Until time.Time
	// TooEarly is whether a server signs with the next key ahead of its step.
	TooEarly bool
}

// Advance returns the ledger with the evidence recorded, and the first step that is not yet shown to be done. It does no I/O.
func Advance(l ledger.Ledger, e Evidence, waits Waits, now time.Time) (ledger.Ledger, Position) {
	if e.Fetched {
		l = l.NotePublic(e.Public)
	}
	// A server that does not answer neither starts the wait for old tokens nor resets it.
	switch {
	case len(e.SigningOther) > 0:
		l = l.NoteSigning(false)
	case len(e.Silent) == 0:
		l = l.NoteSigning(len(e.Lacking) == 0 && (e.SigningKnown || len(e.Holding) == 0))
	}

	position := firstUnfinishedStep(l.Rotation, e, waits, now)
	if position.Step == Done {
		l = l.FinishRotation()
	}
	return l, position
}

// endOfWait returns when a wait that began at since is over. It is zero if there is no wait.
func endOfWait(since ledger.Timestamp, wait time.Duration, now time.Time) time.Time {
	if wait == 0 {
		return time.Time{}
	}
	if since.Time().IsZero() { // The stamp is about to be stored.
		return now.Add(wait)
	}
	return since.Time().Add(wait + time.Second) // A stamp is rounded down.
}

func firstUnfinishedStep(r *ledger.Rotation, e Evidence, waits Waits, now time.Time) Position {
	early := len(e.SigningNext) > 0
	cachesEnd := endOfWait(r.PublicSince, waits.Caches, now)
	tokensEnd := endOfWait(r.SigningSince, waits.Tokens, now)
	switch {
	case !e.Public:
		return Position{Step: Confirm, TooEarly: early}
	case now.Before(cachesEnd):
		return Position{Step: WaitForCaches, Until: cachesEnd, TooEarly: early}
	case len(e.Lacking) > 0:
		return Position{Step: Verify, Pending: append(e.Lacking, e.Silent...), TooEarly: early}
	case len(e.Silent) > 0 && !r.SigningSince.IsSet() && !early:
		return Position{Step: Verify, Pending: e.Silent}
	case !r.SigningSince.IsSet():
		return Position{Step: Sign, Pending: append(e.SigningOther, e.Silent...)}
	case now.Before(tokensEnd):
		return Position{Step: WaitForTokens, Until: tokensEnd}
	case len(e.Holding) > 0 || len(e.Silent) > 0:
		return Position{Step: Remove, Pending: append(e.Holding, e.Silent...)}
	case len(e.Elsewhere) > 0:
		return Position{Step: Remove, Pending: e.Elsewhere}
	}
	return Position{Step: Done}
}

package doctor

import (
	"cmp"
	"context"
	"time"
)

// clockAllowance is STS's.
const clockAllowance = 5 * time.Minute

// checkClock goes by this machine's clock, and then by the issuer's host's, in case this one is the one that is wrong.
func (e *exam) checkClock(ctx context.Context) Check {
	if len(e.tokens) == 0 {
		return skip("no token")
	}
	now, whose := time.Now(), "this machine"
	if e.judgeTime(now, whose).Status == Fail && checkIssuerURL(e.tokens[0].Issuer) == nil && cmp.Or(e.IssuerURL, e.tokens[0].Issuer) == e.tokens[0].Issuer {
		if outside, err := fetch(ctx, discoveryURL(e.tokens[0].Issuer)); err == nil && !outside.date.IsZero() {
			now, whose = outside.date, "the issuer's host"
		}
	}
	return e.judgeTime(now, whose)
}

func (e *exam) judgeTime(now time.Time, whose string) Check {
	const resetClock = "Correct the API server's clock, then recreate the pods that got their token meanwhile."
	for _, t := range e.tokens {
		switch {
		case t.NotBefore.After(now.Add(clockAllowance)) || t.IssuedAt.After(now.Add(clockAllowance)):
			return fail("the token from %s was issued at %s, but %s has %s", t.origin, stamp(t.IssuedAt), whose, stamp(now)).withFix(resetClock)
		case t.Expiry.Before(now.Add(-clockAllowance)) && !e.HasToken:
			return fail("a fresh token from %s expired at %s, and %s has %s", t.origin, stamp(t.Expiry), whose, stamp(now)).withFix(resetClock)
		case t.Expiry.Before(now.Add(-clockAllowance)):
			return fail("the token expired at %s, and %s has %s", stamp(t.Expiry), whose, stamp(now)).
				withFix("Have the program read the token file at each refresh, and mount that without subPath, under which it is never renewed.")
		}
	}
	return pass("the token is valid until %s", stamp(e.tokens[0].Expiry))
}

// checkOutsideClock is for a machine that shares the cluster's wrong clock.
func (e *exam) checkOutsideClock(context.Context) Check {
	if e.discovery == nil || e.discovery.date.IsZero() {
		return skip("the issuer's host gave no time")
	}
	if time.Since(e.discovery.date).Abs() > clockAllowance {
		return warn("this machine has %s, but the issuer's host has %s", stamp(time.Now()), stamp(e.discovery.date)).
			withFix("Correct the wrong one. If it was the cluster's, recreate the pods that got their token meanwhile.")
	}
	return pass("this machine and the issuer's host agree")
}

func stamp(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

package doctor

import (
	"context"
	"time"
)

// allowedClockSkew is how far STS lets a token's times be off.
const allowedClockSkew = 5 * time.Minute

// checkTokenTimes judges the tokens by this machine's clock. Before it fails them, it asks the issuer's host for the time,
// because this machine's clock may be the wrong one.
func (c *checker) checkTokenTimes(ctx context.Context) Check {
	if len(c.tokens) == 0 {
		return skip(noToken)
	}
	check := c.checkTokensAt(time.Now(), "this machine")
	tokenIssuer := c.tokens[0].Issuer
	isExpectedIssuer := c.IssuerURL == "" || c.IssuerURL == tokenIssuer
	if check.Status != Fail || !isExpectedIssuer || validateIssuerURL(tokenIssuer) != nil {
		return check
	}
	fromIssuer, err := fetch(ctx, discoveryURL(tokenIssuer))
	if err != nil || fromIssuer.date.IsZero() {
		return check
	}
	return c.checkTokensAt(fromIssuer.date, "the issuer's host")
}

// checkTokensAt takes the present time, and the name of the machine whose clock gave it.
func (c *checker) checkTokensAt(now time.Time, clock string) Check {
	const fixClock = "Correct the API server's clock, and then recreate the pods that got their token while it was wrong."
	latest := now.Add(allowedClockSkew)
	for _, t := range c.tokens {
		hasExpired := t.Expiry.Before(now.Add(-allowedClockSkew))
		switch {
		case t.NotBefore.After(latest) || t.IssuedAt.After(latest):
			return fail("the token from %s was issued at %s, but %s has the time %s", t.origin, formatTime(t.IssuedAt), clock, formatTime(now)).
				withFix(fixClock)
		case hasExpired && !c.HasToken:
			return fail("a fresh token from %s expired at %s, and %s has the time %s", t.origin, formatTime(t.Expiry), clock, formatTime(now)).
				withFix(fixClock)
		case hasExpired:
			return fail("the token expired at %s, and %s has the time %s", formatTime(t.Expiry), clock, formatTime(now)).
				withFix("Make the program read the token file at each refresh. Do not mount that file with subPath, or it is never renewed.")
		}
	}
	return pass("the token is valid until %s", formatTime(c.tokens[0].Expiry))
}

// checkIssuerClock catches a wrong clock that this machine shares with the cluster, which checkTokenTimes cannot see.
func (c *checker) checkIssuerClock(context.Context) Check {
	if c.discovery == nil {
		return skip(noIssuer)
	}
	if c.discovery.date.IsZero() {
		return skip("the issuer's host sent no Date header")
	}
	if time.Since(c.discovery.date).Abs() > allowedClockSkew {
		return warn("this machine has the time %s, but the issuer's host has %s", formatTime(time.Now()), formatTime(c.discovery.date)).
			withFix("Correct the clock that is wrong. If it was the cluster's, recreate the pods that got their token while it was wrong.")
	}
	return pass("this machine and the issuer's host agree on the time")
}

func formatTime(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

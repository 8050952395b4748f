package audit

import (
	"context"
	"errors"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/s3"
)

// A State says whether a provider's issuer still answers.
type State string

// The states.
const (
	Alive State = "alive"
	Dead  State = "dead"
	// BucketFree is an issuer whose bucket was deleted, so that anyone can create a bucket of that name.
	BucketFree State = "bucket-free"
	// Unchecked is an issuer that was not fetched, or whose answer irsad cannot evaluate.
	Unchecked State = "unchecked"
	// Missing is a provider that roles name, but that the account lacks.
	Missing State = "missing"
)

// A probe is the result of fetching an issuer's documents.
type probe struct {
	state State
	// why says what is wrong, if anything is.
	why     string
	jwksURL string
}

// isAccountBound reports whether the issuer is in a bucket whose name no other account can take.
func isAccountBound(iss issuer.Issuer) bool {
	place, _ := session.ParseS3(iss.Hostname(), iss.Path())
	accountID, _ := s3.BoundTo(place.Bucket)
	return accountID != ""
}

// probeIssuer fetches as STS does, with the same limits on time and size. Like STS, it never fetches from a private host name.
func probeIssuer(ctx context.Context, url string, thumbprints []string) probe {
	if otherIssuer.MatchString(url) {
		return probe{state: Unchecked}
	}
	iss, err := issuer.New(strings.TrimSuffix(url, "/"), "jwks")
	if err != nil {
		return probe{state: Unchecked, why: err.Error()}
	}
	if err := iss.CheckPublic(); err != nil {
		return probe{state: Dead, why: err.Error()}
	}
	published, err := iss.Fetch(ctx, issuer.Trust{Thumbprints: thumbprints})
	refusal, isRefused := errors.AsType[*issuer.StatusError](err)
	switch {
	case err == nil:
		return probe{state: Alive, jwksURL: published.JWKSURL}
	case isRefused && refusal.Code == "NoSuchBucket" && !isAccountBound(iss):
		return probe{state: BucketFree, why: err.Error()}
	case isRefused || errors.Is(err, issuer.ErrUnreachable):
		return probe{state: Dead, why: err.Error()}
	case iss.URL() != url:
		return probe{state: Unchecked, why: "it answers, but irsad does not check the documents of an issuer that ends in a slash"}
	}
	return probe{state: Unchecked, why: err.Error()}
}

package rotation

import (
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/kube/client"
)

const (
	// stsAllowance is how long STS takes a token after it has expired.
	stsAllowance = 5 * time.Minute
	// The API server makes a pod's default token, which asks for this, last a year.
	stretchedRequest = 3607 * time.Second
	year             = 365 * 24 * time.Hour
)

// A Kind is a way to depend on an old key.
type Kind string

// The kinds.
const (
	// AWSToken holds up the rotation until it has expired, or its pod is gone.
	AWSToken Kind = "aws-token"
	// ProjectedToken is a long-lived token for an audience other than AWS.
	ProjectedToken Kind = "projected-token"
	// DefaultToken is renewed hourly, and harms only a program that never reads it again.
	DefaultToken Kind = "default-token"
	TokenSecret  Kind = "token-secret"
)

// A Dependent may hold a token that an old key has signed.
type Dependent struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// ValidUntil is the latest end of that token. It is zero for one that never ends.
	ValidUntil time.Time `json:"valid_until,omitzero"`
}

// PodDependents returns the pods whose token from before switched may still be valid at the time now.
func PodDependents(projections []client.Projection, awsAudiences []string, switched, now time.Time) (dependents []Dependent) {
	for _, p := range projections {
		d := Dependent{Kind: ProjectedToken, Name: fmt.Sprint(p.Pod), ValidUntil: switched.Add(p.Lifetime)}
		switch {
		case slices.Contains(awsAudiences, p.Audience):
			d.Kind, d.ValidUntil = AWSToken, d.ValidUntil.Add(stsAllowance)
		case p.Audience == "" && p.Lifetime == stretchedRequest:
			d.Kind, d.ValidUntil = DefaultToken, switched.Add(year)
		}
		if !p.Created.After(switched) && now.Before(d.ValidUntil) && !slices.Contains(dependents, d) {
			dependents = append(dependents, d)
		}
	}
	return dependents
}

// TokenWait returns the least wait, or more if a pod has asked for an AWS token that lives longer.
func TokenWait(least time.Duration, dependents []Dependent, switched time.Time) time.Duration {
	for _, d := range dependents {
		if d.Kind == AWSToken {
			least = max(least, d.ValidUntil.Sub(switched))
		}
	}
	return least
}

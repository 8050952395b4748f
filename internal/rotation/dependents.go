package rotation

import (
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/kube/client"
)

const (
	// stsClockSkew is how long STS still accepts a token after it has expired.
	stsClockSkew = 5 * time.Minute
	// defaultTokenRequest is the lifetime that a pod's default token asks for. The API server extends exactly that value
	// to extendedLifetime (--service-account-extend-token-expiration).
	defaultTokenRequest = 3607 * time.Second
	extendedLifetime    = 365 * 24 * time.Hour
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
	// TokenSecret is a legacy token in a Secret, which never expires.
	TokenSecret Kind = "token-secret"
)

// A Dependent is a pod or a Secret that may hold a token that an old key has signed.
type Dependent struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// ValidUntil is the latest time at which that token expires. It is zero for a token that never does.
	ValidUntil time.Time `json:"valid_until,omitzero"`
}

// podDependents returns the pods that may hold a token which is still valid, and was issued before the servers switched to the next key.
func podDependents(projections []client.Projection, awsAudiences []string, switched, now time.Time) (dependents []Dependent) {
	for _, projection := range projections {
		pod := Dependent{Kind: ProjectedToken, Name: fmt.Sprint(projection.Pod), ValidUntil: switched.Add(projection.Lifetime)}
		switch {
		case slices.Contains(awsAudiences, projection.Audience):
			pod.Kind = AWSToken
			pod.ValidUntil = pod.ValidUntil.Add(stsClockSkew)
		case projection.Audience == "" && projection.Lifetime == defaultTokenRequest:
			pod.Kind = DefaultToken
			pod.ValidUntil = switched.Add(extendedLifetime)
		}
		if !projection.Created.After(switched) && now.Before(pod.ValidUntil) && !slices.Contains(dependents, pod) {
			dependents = append(dependents, pod)
		}
	}
	return dependents
}

// tokenWait returns how long the old key must stay after the switch: least, or more if a pod has asked for a longer AWS token.
func tokenWait(least time.Duration, dependents []Dependent, switched time.Time) time.Duration {
	for _, d := range dependents {
		if d.Kind == AWSToken {
			least = max(least, d.ValidUntil.Sub(switched))
		}
	}
	return least
}

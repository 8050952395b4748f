package role

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/lists"
)

func describeTrust(before, after clusterTrust) []string {
	lines := slices.Concat(
		prefixEach("trust ", lists.Without(after.subjects, before.subjects...), shortSubject),
		prefixEach("stop trusting ", lists.Without(before.subjects, after.subjects...), shortSubject))
	if len(after.subjects) > 0 && !slices.Equal(before.audiences, after.audiences) {
		lines = append(lines, "require the audience "+strings.Join(after.audiences, " or "))
	}
	return lines
}

func describeSettings(change iam.RoleChange) []string {
	lines := slices.Concat(
		prefixEach("attach ", change.Add.PolicyARNs, strings.Clone),
		prefixEach("put the inline policy ", change.Add.Inline, inlineName),
		prefixEach("detach ", change.Remove.PolicyARNs, strings.Clone),
		prefixEach("delete the inline policy ", change.Remove.Inline, inlineName),
		prefixEach("tag ", change.Tags, func(tag iam.Tag) string { return tag.Key + "=" + tag.Value }))
	if change.Boundary != "" {
		lines = append(lines, "set the permissions boundary "+change.Boundary)
	}
	if change.Description != "" {
		lines = append(lines, fmt.Sprintf("set the description %q", change.Description))
	}
	if change.MaxSessionSeconds != 0 {
		lines = append(lines, fmt.Sprintf("allow sessions of %s", time.Duration(change.MaxSessionSeconds)*time.Second))
	}
	return lines
}

func describeKept(subjects []string, permissions iam.Permissions) string {
	return strings.Join(slices.Concat(
		prefixEach("", subjects, shortSubject),
		permissions.PolicyARNs,
		prefixEach("the inline policy ", permissions.Inline, inlineName),
	), ", ")
}

func inlineName(p iam.InlinePolicy) string { return p.Name }

// prefixEach returns the name of each item, behind a prefix.
func prefixEach[T any](prefix string, items []T, name func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, prefix+name(item))
	}
	return lines
}

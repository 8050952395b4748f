package role

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/lists"
)

func describeTrust(before, after statement) []string {
	lines := slices.Concat(
		each("trust ", lists.Without(after.subjects, before.subjects...), short),
		each("stop trusting ", lists.Without(before.subjects, after.subjects...), short))
	if len(after.subjects) > 0 && !slices.Equal(before.audiences, after.audiences) {
		lines = append(lines, "require the audience "+strings.Join(after.audiences, " or "))
	}
	return lines
}

func describeSettings(c iam.RoleChange) []string {
	lines := slices.Concat(
		each("attach ", c.Add.PolicyARNs, strings.Clone), each("put the inline policy ", c.Add.Inline, inlineName),
		each("detach ", c.Remove.PolicyARNs, strings.Clone), each("delete the inline policy ", c.Remove.Inline, inlineName),
		each("tag ", c.Tags, func(tag iam.Tag) string { return tag.Key + "=" + tag.Value }))
	if c.Boundary != "" {
		lines = append(lines, "set the permissions boundary "+c.Boundary)
	}
	if c.Description != "" {
		lines = append(lines, fmt.Sprintf("set the description %q", c.Description))
	}
	if c.MaxSessionSeconds != 0 {
		lines = append(lines, fmt.Sprintf("allow sessions of %s", time.Duration(c.MaxSessionSeconds)*time.Second))
	}
	return lines
}

func describeKept(subjects []string, p iam.Permissions) string {
	return strings.Join(slices.Concat(each("", subjects, short), p.PolicyARNs, each("the inline policy ", p.Inline, inlineName)), ", ")
}

func inlineName(p iam.InlinePolicy) string { return p.Name }

func each[T any](prefix string, items []T, name func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, prefix+name(item))
	}
	return lines
}

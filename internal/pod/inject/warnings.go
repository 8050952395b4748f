package inject

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
)

// checkVariables names what will keep a container from its role.
func (in *injection) checkVariables(c *container) {
	if key := c.variable("AWS_ACCESS_KEY_ID"); key != nil && (key.Value != "" || key.ValueFrom != nil) {
		in.warn("container %.63q sets AWS_ACCESS_KEY_ID, which wins over its role; remove the variable", c.Name)
	}
	if c.has(roleVariable) != c.has(tokenVariable) {
		in.warn("container %.63q sets only one of %s and %s, so neither is added; set both or neither", c.Name, roleVariable, tokenVariable)
	}

	arn, region := in.arn, in.region
	if own := c.variable(roleVariable); own != nil {
		arn = own.Value
	}
	if own := cmp.Or(c.variable(regionVariable), c.variable(defaultRegionVariable)); own != nil {
		region = own.Value
	}
	if clash := PartitionClash(arn, region); clash != "" {
		in.warn("container %.63q: %s", c.Name, clash)
	}
}

// PartitionClash says why a role cannot be had in a region, or is "".
func PartitionClash(arn, region string) string {
	partition := partitionOf(arn)
	if partition == "" || partition == session.Partition(region) || !regionCode.MatchString(region) {
		return ""
	}
	return fmt.Sprintf("the role is in the partition %.20q, but its region %s is in %s; change one of them", partition, region, session.Partition(region))
}

// WithoutRole returns the warnings for a pod whose ServiceAccount has none, but which seems to expect one.
func (s Settings) WithoutRole(pod *Pod) []string {
	sign := RequiredLabel
	if s.annotation(pod.Metadata.Annotations, "role-arn") != "" {
		sign = "role-arn, which means nothing on a pod"
	} else if pod.Metadata.Labels.Required != "true" {
		return nil
	}
	return []string{fmt.Sprintf("this pod has %s, but its ServiceAccount %.80q has no role; annotate that with %s/role-arn", sign, pod.ServiceAccount(), s.AnnotationPrefix)}
}

// partitionOf returns "" for what is no ARN of AWS's, and for the isolated partitions, whose regions irsad does not know.
func partitionOf(arn string) string {
	rest, isARN := strings.CutPrefix(arn, "arn:")
	if partition, _, _ := strings.Cut(rest, ":"); isARN && strings.HasPrefix(partition, "aws") && !strings.HasPrefix(partition, "aws-iso") {
		return partition
	}
	return ""
}

func (in *injection) checkNames() {
	if len(in.chosen.skip)+len(in.chosen.include) == 0 {
		return
	}
	known := map[string]bool{}
	for _, c := range slices.Concat(in.pod.Spec.InitContainers, in.pod.Spec.Containers) {
		known[c.Name] = true
	}
	check := func(annotation string, names []string) {
		for _, name := range names {
			if !known[name] {
				in.warn("%s names %.63q, but the pod has no such container so far; check the spelling", annotation, name)
			}
		}
	}
	check("skip-containers", in.chosen.skip)
	check("include-containers", in.chosen.include)
}

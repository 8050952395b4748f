package s3

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// minTransitionSize is the size below which S3 moves no object by default, in configurations written since September 2024.
const minTransitionSize = 128 << 10

// CheckLifecycle returns a sentence for each lifecycle rule that will delete some of the objects, or archive them
// so that they cannot be read. sizes maps the key of each object to its size in bytes. The objects have no tags.
// It makes one call, and uses only the Bucket's Client and Name.
func (b Bucket) CheckLifecycle(ctx context.Context, sizes map[string]int) (hazards []string, err error) {
	out, err := b.Client.GetBucketLifecycleConfiguration(ctx, &awss3.GetBucketLifecycleConfigurationInput{Bucket: &b.Name})
	if hasCode(err, "NoSuchLifecycleConfiguration", "NoSuchBucket") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the lifecycle rules of the bucket %s: %w", b.Name, err)
	}
	skipsSmallObjects := out.TransitionDefaultMinimumObjectSize == types.TransitionDefaultMinimumObjectSizeAllStorageClasses128k
	for i, rule := range out.Rules {
		filter := lifecycleFilter(rule)
		effect, isTransition := lifecycleEffect(rule)
		if isTransition && skipsSmallObjects && filter.ObjectSizeGreaterThan == nil && filter.ObjectSizeLessThan == nil {
			filter.ObjectSizeGreaterThan = new(int64(minTransitionSize - 1))
		}
		isUnaffected := func(key string) bool { return !filterSelects(filter, key, int64(sizes[key])) }
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(sizes)), isUnaffected)
		if rule.Status == types.ExpirationStatusEnabled && effect != "" && len(keys) > 0 {
			hazards = append(hazards, fmt.Sprintf("the lifecycle rule %s of the bucket %s %s: %s",
				lifecycleRuleName(rule, i), b.Name, effect, strings.Join(keys, ", ")))
		}
	}
	return hazards, nil
}

func lifecycleRuleName(rule types.LifecycleRule, index int) string {
	if id := aws.ToString(rule.ID); id != "" {
		return fmt.Sprintf("%.255q", id)
	}
	return fmt.Sprintf("number %d", index+1)
}

// lifecycleEffect says how a rule makes the current version of an object unreadable, or is "" if it does not.
func lifecycleEffect(rule types.LifecycleRule) (effect string, isTransition bool) {
	if e := rule.Expiration; e != nil && (aws.ToInt32(e.Days) > 0 || e.Date != nil) {
		return "expires these objects", false
	}
	for _, transition := range rule.Transitions {
		class := transition.StorageClass
		if class == types.TransitionStorageClassGlacier || class == types.TransitionStorageClassDeepArchive {
			return fmt.Sprintf("moves these objects to %s, where they cannot be read", class), true
		}
	}
	return "", false
}

// lifecycleFilter brings the three ways to write a rule's filter into the most general one.
func lifecycleFilter(rule types.LifecycleRule) types.LifecycleRuleAndOperator {
	filter := rule.Filter
	switch {
	case filter == nil:
		return types.LifecycleRuleAndOperator{Prefix: rule.Prefix} //nolint:staticcheck // S3 still returns rules in the old form.
	case filter.And != nil:
		return *filter.And
	}
	all := types.LifecycleRuleAndOperator{
		Prefix: filter.Prefix, ObjectSizeGreaterThan: filter.ObjectSizeGreaterThan, ObjectSizeLessThan: filter.ObjectSizeLessThan,
	}
	if filter.Tag != nil {
		all.Tags = []types.Tag{*filter.Tag}
	}
	return all
}

func filterSelects(filter types.LifecycleRuleAndOperator, key string, size int64) bool {
	below := aws.ToInt64(filter.ObjectSizeLessThan)
	fitsSize := size > aws.ToInt64(filter.ObjectSizeGreaterThan) && (below == 0 || size < below)
	return fitsSize && len(filter.Tags) == 0 && strings.HasPrefix(key, aws.ToString(filter.Prefix))
}

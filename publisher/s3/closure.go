package s3

import (
	"context"
	"slices"
)

// PlanClosure returns the Access that takes the issuer's statement out again. unblocked are the
// settings that were turned off for it: they come back unless another statement is public.
// shared reports whether another statement admits DistributionARN.
func (b Bucket) PlanClosure(ctx context.Context, unblocked []string) (access Access, shared bool, err error) {
	policy, err := b.readPolicy(ctx)
	if err != nil {
		return access, false, err
	}
	rest := policy.without(b.sid())
	if len(rest.parsed) < len(policy.parsed) {
		access.Withdraw = b.sid()
	}
	shared = b.DistributionARN != "" && slices.ContainsFunc(rest.parsed, func(s statement) bool { return s.sourceARN() == b.DistributionARN })
	if slices.ContainsFunc(rest.parsed, statement.isPublic) {
		return access, shared, nil
	}
	tags, err := b.readTags(ctx)
	if tags.createdByIrsad {
		unblocked = []string{blockPublicPolicy, restrictPublicBuckets}
	}
	if err != nil || len(unblocked) == 0 {
		return access, shared, err
	}
	block, err := b.readBlock(ctx)
	access.Block = slices.DeleteFunc(block.off(blockPublicPolicy, restrictPublicBuckets), func(name string) bool { return !slices.Contains(unblocked, name) })
	return access, shared, err
}

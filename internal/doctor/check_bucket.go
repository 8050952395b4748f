package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/publisher/s3"
)

// typicalSize stands in for the size of an object that cannot be read. Only a rule with a size filter depends on it.
const typicalSize = 1 << 10

// checkLifecycle warns of S3 lifecycle rules that would expire or archive the issuer's documents or its ledger.
func (c *checker) checkLifecycle(ctx context.Context) Check {
	if c.StoredObjects == nil {
		return notApplicable
	}
	byBucket := map[string][]s3store.Object{}
	for _, object := range c.StoredObjects(c.issuer, c.jwksURL) {
		byBucket[object.Bucket] = append(byBucket[object.Bucket], object)
	}
	if len(byBucket) == 0 {
		return notApplicable
	}
	var hazards, readErrors []string
	buckets := slices.Sorted(maps.Keys(byBucket))
	for _, bucket := range buckets {
		objects := byBucket[bucket]
		found, err := s3.Bucket{Client: objects[0].Client, Name: bucket}.CheckLifecycle(ctx, sizesOf(ctx, objects))
		if err != nil {
			readErrors = append(readErrors, plan.Message(err))
		}
		hazards = append(hazards, found...)
	}
	switch {
	case len(hazards) > 0:
		return warn("%s", strings.Join(hazards, "; ")).
			withFix("Limit the rule to other prefixes, or delete it. " +
				"AWS refuses tokens without the documents, and revoked keys can return without the ledger.")
	case len(readErrors) > 0:
		return skip("not checked: %s", strings.Join(readErrors, "; "))
	}
	return pass("no lifecycle rule of %s expires or archives the issuer's objects", strings.Join(buckets, " or "))
}

func sizesOf(ctx context.Context, objects []s3store.Object) map[string]int {
	sizes := map[string]int{}
	for _, object := range objects {
		sizes[object.Key] = typicalSize
		stored, err := object.Read(ctx)
		if err == nil && stored.Exists {
			sizes[object.Key] = len(stored.Data)
		}
	}
	return sizes
}

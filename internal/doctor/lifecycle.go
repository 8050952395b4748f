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

// checkLifecycle returns the zero Check for an issuer that has nothing in S3, as far as doctor can tell.
func (e *exam) checkLifecycle(ctx context.Context) Check {
	if e.StoredObjects == nil {
		return Check{}
	}
	byBucket := map[string][]s3store.Object{}
	for _, object := range e.StoredObjects(e.issuer, e.jwksURL) {
		byBucket[object.Bucket] = append(byBucket[object.Bucket], object)
	}
	if len(byBucket) == 0 {
		return Check{}
	}
	var hazards, unread []string
	names := slices.Sorted(maps.Keys(byBucket))
	for _, name := range names {
		objects := byBucket[name]
		found, err := s3.Bucket{Client: objects[0].Client, Name: name}.CheckLifecycle(ctx, sizesOf(ctx, objects))
		if err != nil {
			unread = append(unread, plan.Message(err))
		}
		hazards = append(hazards, found...)
	}
	switch {
	case len(hazards) > 0:
		return warn("%s", strings.Join(hazards, "; ")).
			withFix("Limit the rule to other prefixes, or delete it. AWS refuses tokens without the documents, and revoked keys can return without the ledger.")
	case len(unread) > 0:
		return skip("not checked: %s", strings.Join(unread, "; "))
	}
	return pass("no lifecycle rule of %s expires or archives the issuer's objects", strings.Join(names, " or "))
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

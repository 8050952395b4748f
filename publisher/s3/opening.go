package s3

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// An Opening is what a bucket's policy does for an issuer.
type Opening struct {
	// ByOwnStatement is whether it opens the documents in irsad's own way.
	ByOwnStatement bool
	// ShowsSource is whether it lets anyone, or a distribution, read SourceKey as well.
	ShowsSource bool
}

// ReadOpening fails for a policy that lets anyone write the issuer's objects.
func (b Bucket) ReadOpening(ctx context.Context) (Opening, error) {
	policy, err := b.readPolicy(ctx)
	if err == nil {
		err = b.checkNoPublicWrite(policy)
	}
	return Opening{ByOwnStatement: policy.holds(b.statement()), ShowsSource: b.showsSource(policy)}, err
}

func (b Bucket) showsSource(policy bucketPolicy) bool {
	return b.SourceKey != "" && slices.ContainsFunc(policy.parsed, func(s statement) bool {
		return (s.isPublic() || s.Effect == "Allow" && s.Principal.cloudFront) && s.covers("s3:GetObject", b.objectARN(b.SourceKey))
	})
}

// AnyoneCanReadSource asks for SourceKey with no credentials. That needs no permission, and finds a public ACL as well as
// a public policy, but not a CDN in front of a private bucket. It uses only the Bucket's Client, Name and SourceKey.
func (b Bucket) AnyoneCanReadSource(ctx context.Context) (bool, error) {
	anonymously := func(o *awss3.Options) { o.Credentials = nil }
	_, err := b.Client.HeadObject(ctx, &awss3.HeadObjectInput{Bucket: &b.Name, Key: &b.SourceKey}, anonymously)
	if hasCode(err, "Forbidden", "AccessDenied", "Unauthorized", "NotFound", "BadRequest") {
		return false, nil
	}
	return err == nil, err
}

func (b Bucket) checkNoPublicWrite(policy bucketPolicy) error {
	if sid, found := policy.letsAnyoneWrite(append(b.documentARNs(), b.objectARN(cmp.Or(b.SourceKey, b.JWKSKey())))); found {
		return fmt.Errorf("the statement %s in the policy of the bucket %s lets anyone write the issuer's objects, and so take every role; remove it, or use another bucket", sid, b.Name)
	}
	return nil
}

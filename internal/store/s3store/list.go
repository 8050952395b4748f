package s3store

import (
	"context"
	"fmt"
	"path"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/internal/aws/session"
)

// List returns the names of the objects that are directly in folder, which ends in a slash. A missing bucket has none.
func List(ctx context.Context, client *s3.Client, bucket, folder string) (names []string, err error) {
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &folder, Delimiter: new("/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if session.ErrorCode(err) == "NoSuchBucket" {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("list s3://%s/%s: %w", bucket, folder, err)
		}
		for _, object := range page.Contents {
			names = append(names, path.Base(aws.ToString(object.Key)))
		}
	}
	return names, nil
}

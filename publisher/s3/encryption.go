package s3

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// CheckDefaultEncryption fails if documents under the bucket's default could not be read as intended.
func (b Bucket) CheckDefaultEncryption(ctx context.Context) error {
	out, err := b.Client.GetBucketEncryption(ctx, &awss3.GetBucketEncryptionInput{Bucket: &b.Name})
	if hasCode(err, "ServerSideEncryptionConfigurationNotFoundError", "NotImplemented") {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the default encryption of the bucket %s: %w", b.Name, err)
	}
	if out.ServerSideEncryptionConfiguration == nil {
		return nil
	}
	for _, rule := range out.ServerSideEncryptionConfiguration.Rules {
		switch by := rule.ApplyServerSideEncryptionByDefault; {
		case by == nil || !strings.HasPrefix(string(by.SSEAlgorithm), "aws:kms"):
		case b.DistributionARN == "":
			return fmt.Errorf("the bucket %s defaults to KMS, under which nothing can be read anonymously", b.Name)
		case aws.ToString(by.KMSMasterKeyID) == "" || strings.HasSuffix(*by.KMSMasterKeyID, "alias/aws/s3"):
			return fmt.Errorf("the bucket %s defaults to AWS's own KMS key, which CloudFront cannot be allowed to use", b.Name)
		}
	}
	return nil
}

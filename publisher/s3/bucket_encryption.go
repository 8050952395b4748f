package s3

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// CheckDefaultEncryption fails if the bucket's default encryption would keep STS or CloudFront from reading the documents.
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
		byDefault := rule.ApplyServerSideEncryptionByDefault
		switch {
		case byDefault == nil || !strings.HasPrefix(string(byDefault.SSEAlgorithm), "aws:kms"):
		case b.DistributionARN == "":
			return fmt.Errorf("the bucket %s defaults to KMS, under which nothing can be read anonymously", b.Name)
		case aws.ToString(byDefault.KMSMasterKeyID) == "" || strings.HasSuffix(*byDefault.KMSMasterKeyID, "alias/aws/s3"):
			return fmt.Errorf("the bucket %s defaults to AWS's own KMS key, which CloudFront cannot be allowed to use", b.Name)
		}
	}
	return nil
}

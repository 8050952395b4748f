package session

import (
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// An Account is an AWS account, with the partition that its ARNs need.
type Account struct {
	Partition, ID string
}

// ProviderARN returns the ARN of the OIDC provider for an issuer, given without its scheme.
func (a Account) ProviderARN(issuerName string) string {
	return "arn:" + a.Partition + ":iam::" + a.ID + ":oidc-provider/" + issuerName
}

// Owns reports whether a resource's ARN is in this account.
func (a Account) Owns(resourceARN string) bool {
	parsed, err := arn.Parse(resourceARN)
	return err == nil && parsed.Partition == a.Partition && parsed.AccountID == a.ID
}

type partition struct {
	regionPrefix, name, dnsSuffix string
}

// The isolated partitions are left out: their STS cannot reach a public issuer.
var partitions = []partition{
	{"cn-", "aws-cn", "amazonaws.com.cn"},
	{"us-gov-", "aws-us-gov", "amazonaws.com"},
	{"eusc-", "aws-eusc", "amazonaws.eu"},
}

func partitionOf(region string) partition {
	for _, p := range partitions {
		if strings.HasPrefix(region, p.regionPrefix) {
			return p
		}
	}
	return partition{name: "aws", dnsSuffix: "amazonaws.com"}
}

var regionCode = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// IsRegionCode reports whether text has the form of an AWS region, such as eu-west-1. Other S3 stores name theirs freely.
func IsRegionCode(text string) bool { return regionCode.MatchString(text) }

// Partition returns the partition of a region, without a call to AWS.
func Partition(region string) string { return partitionOf(region).name }

// BucketHost returns a bucket's regional host. The global host redirects while a bucket is new, and fails in newer regions.
func BucketHost(bucket, region string) string {
	return bucket + ".s3." + region + "." + partitionOf(region).dnsSuffix
}

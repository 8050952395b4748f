package e2e

import (
	"errors"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/irsad/irsad/e2e/lab"
)

// The helpers in this file read and change AWS as the account's administrator.

const (
	ledgerKey    = ".irsad/ledger.json"
	discoveryKey = ".well-known/openid-configuration"
)

func errorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func (s *scenario) createBucket() {
	must(s.S3.CreateBucket(s.Context(), &s3.CreateBucketInput{
		Bucket: &s.name, CreateBucketConfiguration: &types.CreateBucketConfiguration{LocationConstraint: lab.Region},
	}))
}

func (s *scenario) putObject(key, content string) {
	must(s.S3.PutObject(s.Context(), &s3.PutObjectInput{Bucket: &s.name, Key: &key, Body: strings.NewReader(content)}))
}

func (s *scenario) object(key string) string {
	body := must(s.S3.GetObject(s.Context(), &s3.GetObjectInput{Bucket: &s.name, Key: &key})).Body
	defer body.Close()
	return string(must(io.ReadAll(body)))
}

func (s *scenario) hasObject(key string) bool {
	_, err := s.S3.HeadObject(s.Context(), &s3.HeadObjectInput{Bucket: &s.name, Key: &key})
	return err == nil
}

func (s *scenario) deleteObject(key string) {
	must(s.S3.DeleteObject(s.Context(), &s3.DeleteObjectInput{Bucket: &s.name, Key: &key}))
}

func (s *scenario) anonymousStatus(key string) int {
	return lab.Get(s.Web, "https://"+s.name+".s3."+lab.Region+".amazonaws.com/"+key).Status
}

func (s *scenario) putPolicy(statements ...string) {
	policy := `{"Version":"2012-10-17","Id":"theirs","Statement":[` + strings.Join(statements, ",") + `]}`
	must(s.S3.PutBucketPolicy(s.Context(), &s3.PutBucketPolicyInput{Bucket: &s.name, Policy: &policy}))
}

func (s *scenario) bucketPolicy() string {
	return *must(s.S3.GetBucketPolicy(s.Context(), &s3.GetBucketPolicyInput{Bucket: &s.name})).Policy
}

type publicAccessBlock struct{ ACLs, Policy, Restrict bool }

func (s *scenario) setPublicAccessBlock(b publicAccessBlock) {
	must(s.S3.PutPublicAccessBlock(s.Context(),
		&s3.PutPublicAccessBlockInput{Bucket: &s.name, PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
			BlockPublicAcls: &b.ACLs, IgnorePublicAcls: &b.ACLs, BlockPublicPolicy: &b.Policy, RestrictPublicBuckets: &b.Restrict,
		}}))
}

func (s *scenario) publicAccessBlock() publicAccessBlock {
	b := must(s.S3.GetPublicAccessBlock(s.Context(), &s3.GetPublicAccessBlockInput{Bucket: &s.name})).PublicAccessBlockConfiguration
	return publicAccessBlock{ACLs: *b.BlockPublicAcls && *b.IgnorePublicAcls, Policy: *b.BlockPublicPolicy, Restrict: *b.RestrictPublicBuckets}
}

type provider struct {
	Exists                       bool
	ClientIDs, Thumbprints, Tags []string
}

func (s *scenario) provider() provider {
	out, err := s.IAM.GetOpenIDConnectProvider(s.Context(), &iam.GetOpenIDConnectProviderInput{
		OpenIDConnectProviderArn: new(s.ProviderARN(s.issuer)),
	})
	if errorCode(err) == "NoSuchEntity" {
		return provider{}
	}
	found := provider{Exists: true, ClientIDs: must(out, err).ClientIDList, Thumbprints: out.ThumbprintList}
	for _, tag := range out.Tags {
		found.Tags = append(found.Tags, *tag.Key+"="+*tag.Value)
	}
	found.Tags = sorted(found.Tags...)
	return found
}

func (s *scenario) hasNoProvider() {
	s.Helper()
	equal(s.T, "provider", s.provider(), provider{})
}

package s3

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/owner"
)

// A fakeS3 is an account with at most one bucket, which has no versioning. It is not safe for concurrent use.
// It answers the real SDK client before a request is serialized, so it uses no socket and no credentials.
type fakeS3 struct {
	// bucket is nil while there is none.
	bucket *fakeBucket
	// refusals maps the name of an operation to the error that it always gets.
	refusals map[string]error
	// writes names the operations that have changed something, in order.
	writes []string
}

type fakeBucket struct {
	objects map[string]fakeObject
	tags    []types.Tag
	policy  string
	// blocks names the Block Public Access settings that are on, in sorted order.
	blocks       []string
	allowsACLs   bool
	hasPublicACL bool
	// defaultEncryption is that of an object whose write names none.
	defaultEncryption types.ServerSideEncryption
	lifecycle         []types.LifecycleRule
	// creation is the request that created the bucket, if irsad did.
	creation *awss3.CreateBucketInput
}

type fakeObject struct {
	data         []byte
	hasPublicACL bool
	encryption   types.ServerSideEncryption
}

func (o fakeObject) etag() string { return fmt.Sprintf(`"%x"`, sha256.Sum256(o.data)) }

// The names are spelled out, so that the tests do not depend on the constants that they check.
var (
	allBlocks    = []string{"BlockPublicAcls", "BlockPublicPolicy", "IgnorePublicAcls", "RestrictPublicBuckets"}
	aclBlocks    = []string{"BlockPublicAcls", "IgnorePublicAcls"}
	policyBlocks = []string{"BlockPublicPolicy", "RestrictPublicBuckets"}
)

// usersBucket returns a bucket that someone else created with AWS's defaults.
func usersBucket() *fakeBucket {
	return &fakeBucket{objects: map[string]fakeObject{}, blocks: allBlocks, defaultEncryption: types.ServerSideEncryptionAes256}
}

// irsadsBucket returns a bucket that irsad has just created.
func irsadsBucket() *fakeBucket {
	bucket := usersBucket()
	bucket.tags = []types.Tag{{Key: new(owner.Managed), Value: new(owner.Created)}}
	return bucket
}

func refusal(code string) error { return &smithy.GenericAPIError{Code: code} }

func blockedBy(setting string) error {
	return &smithy.GenericAPIError{Code: "AccessDenied", Message: "prevented by the " + setting + " block public access setting"}
}

// intercept is an API option of an SDK client.
func (f *fakeS3) intercept(stack *middleware.Stack) error {
	handle := func(_ context.Context, in middleware.InitializeInput, _ middleware.InitializeHandler) (
		out middleware.InitializeOutput, metadata middleware.Metadata, err error,
	) {
		out.Result, err = f.call(stack.ID(), in.Parameters)
		if err != nil {
			err = session.MarkError(err)
		}
		return out, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("fake", handle), middleware.Before)
}

func (f *fakeS3) call(operation string, input any) (any, error) {
	if err := f.refusals[operation]; err != nil {
		return nil, err
	}
	output, err := f.answer(input)
	isRead := strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List")
	if err == nil && !isRead {
		f.writes = append(f.writes, operation)
	}
	return output, err
}

func (f *fakeS3) answer(input any) (any, error) {
	switch in := input.(type) {
	case *cloudfront.CreateInvalidationInput:
		return &cloudfront.CreateInvalidationOutput{}, nil
	case *awss3.CreateBucketInput:
		if f.bucket != nil {
			return nil, refusal("BucketAlreadyOwnedByYou")
		}
		f.bucket = usersBucket()
		f.bucket.tags = in.CreateBucketConfiguration.Tags
		f.bucket.creation = in
		return &awss3.CreateBucketOutput{}, nil
	}
	if f.bucket == nil {
		return nil, refusal("NoSuchBucket")
	}
	if _, isDeletion := input.(*awss3.DeleteBucketInput); !isDeletion {
		return f.bucket.answerAboutObjects(input)
	}
	if len(f.bucket.objects) > 0 {
		return nil, refusal("BucketNotEmpty")
	}
	f.bucket = nil
	return &awss3.DeleteBucketOutput{}, nil
}

func (b *fakeBucket) answerAboutObjects(input any) (any, error) {
	switch in := input.(type) {
	case *awss3.GetObjectInput:
		object, exists := b.objects[*in.Key]
		body := io.NopCloser(bytes.NewReader(object.data))
		return &awss3.GetObjectOutput{Body: body, ETag: new(object.etag()), ServerSideEncryption: object.encryption}, unless(exists, "NoSuchKey")
	case *awss3.PutObjectInput:
		return &awss3.PutObjectOutput{}, b.putObject(in)
	case *awss3.DeleteObjectInput:
		delete(b.objects, *in.Key)
		return &awss3.DeleteObjectOutput{}, nil
	case *awss3.ListObjectsV2Input:
		listing := &awss3.ListObjectsV2Output{}
		for _, key := range slices.Sorted(maps.Keys(b.objects)) {
			listing.Contents = append(listing.Contents, types.Object{Key: &key})
		}
		return listing, nil
	case *awss3.GetObjectAclInput:
		object, exists := b.objects[*in.Key]
		return &awss3.GetObjectAclOutput{Grants: grants(object.hasPublicACL && b.allowsACLs)}, unless(exists, "NoSuchKey")
	case *awss3.PutObjectAclInput:
		if err := b.checkACL(in.ACL); err != nil {
			return nil, err
		}
		object := b.objects[*in.Key]
		object.hasPublicACL = in.ACL == types.ObjectCannedACLPublicRead
		b.objects[*in.Key] = object
		return &awss3.PutObjectAclOutput{}, nil
	}
	return b.answerAboutSettings(input)
}

func (b *fakeBucket) answerAboutSettings(input any) (any, error) {
	switch in := input.(type) {
	case *awss3.GetBucketTaggingInput:
		return &awss3.GetBucketTaggingOutput{TagSet: b.tags}, unless(len(b.tags) > 0, "NoSuchTagSet")
	case *awss3.GetBucketPolicyInput:
		return &awss3.GetBucketPolicyOutput{Policy: new(b.policy)}, unless(b.policy != "", "NoSuchBucketPolicy")
	case *awss3.PutBucketPolicyInput:
		if b.isOn("BlockPublicPolicy") && len(publicResources(*in.Policy)) > 0 {
			return nil, blockedBy("BlockPublicPolicy")
		}
		b.policy = *in.Policy
		return &awss3.PutBucketPolicyOutput{}, nil
	case *awss3.DeleteBucketPolicyInput:
		b.policy = ""
		return &awss3.DeleteBucketPolicyOutput{}, nil
	case *awss3.GetPublicAccessBlockInput:
		return &awss3.GetPublicAccessBlockOutput{PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
			BlockPublicAcls: new(b.isOn("BlockPublicAcls")), BlockPublicPolicy: new(b.isOn("BlockPublicPolicy")),
			IgnorePublicAcls: new(b.isOn("IgnorePublicAcls")), RestrictPublicBuckets: new(b.isOn("RestrictPublicBuckets")),
		}}, nil
	case *awss3.PutPublicAccessBlockInput:
		b.setBlocks(in.PublicAccessBlockConfiguration)
		return &awss3.PutPublicAccessBlockOutput{}, nil
	case *awss3.GetBucketOwnershipControlsInput:
		rules := []types.OwnershipControlsRule{{ObjectOwnership: types.ObjectOwnershipBucketOwnerEnforced}}
		if b.allowsACLs {
			rules[0].ObjectOwnership = types.ObjectOwnershipBucketOwnerPreferred
		}
		return &awss3.GetBucketOwnershipControlsOutput{OwnershipControls: &types.OwnershipControls{Rules: rules}}, nil
	case *awss3.PutBucketOwnershipControlsInput:
		b.allowsACLs = in.OwnershipControls.Rules[0].ObjectOwnership != types.ObjectOwnershipBucketOwnerEnforced
		return &awss3.PutBucketOwnershipControlsOutput{}, nil
	case *awss3.GetBucketAclInput:
		return &awss3.GetBucketAclOutput{Grants: grants(b.hasPublicACL)}, nil
	case *awss3.GetBucketEncryptionInput:
		rule := types.ServerSideEncryptionRule{
			ApplyServerSideEncryptionByDefault: &types.ServerSideEncryptionByDefault{SSEAlgorithm: b.defaultEncryption},
		}
		settings := &types.ServerSideEncryptionConfiguration{Rules: []types.ServerSideEncryptionRule{rule}}
		return &awss3.GetBucketEncryptionOutput{ServerSideEncryptionConfiguration: settings}, nil
	case *awss3.GetBucketLifecycleConfigurationInput:
		return &awss3.GetBucketLifecycleConfigurationOutput{Rules: b.lifecycle}, unless(len(b.lifecycle) > 0, "NoSuchLifecycleConfiguration")
	case *awss3.GetBucketVersioningInput:
		return &awss3.GetBucketVersioningOutput{}, nil
	}
	// irsad tolerates the code NotImplemented, which would hide a gap in this fake.
	panic(fmt.Sprintf("fakeS3 cannot answer %T", input))
}

// unless returns a refusal with code unless isAllowed.
func unless(isAllowed bool, code string) error {
	if isAllowed {
		return nil
	}
	return refusal(code)
}

func grants(isPublic bool) []types.Grant {
	if !isPublic {
		return nil
	}
	everyone := &types.Grantee{URI: new("http://acs.amazonaws.com/groups/global/AllUsers")}
	return []types.Grant{{Grantee: everyone, Permission: types.PermissionRead}}
}

func (b *fakeBucket) isOn(setting string) bool { return slices.Contains(b.blocks, setting) }

func (b *fakeBucket) setBlocks(config *types.PublicAccessBlockConfiguration) {
	b.blocks = nil
	for i, isOn := range []*bool{config.BlockPublicAcls, config.BlockPublicPolicy, config.IgnorePublicAcls, config.RestrictPublicBuckets} {
		if aws.ToBool(isOn) {
			b.blocks = append(b.blocks, allBlocks[i])
		}
	}
}

func (b *fakeBucket) checkACL(acl types.ObjectCannedACL) error {
	if acl != "" && b.isOn("BlockPublicAcls") {
		return blockedBy("BlockPublicAcls")
	}
	return unless(acl == "" || b.allowsACLs, "AccessControlListNotSupported")
}

func (b *fakeBucket) putObject(in *awss3.PutObjectInput) error {
	if err := b.checkACL(in.ACL); err != nil {
		return err
	}
	current, exists := b.objects[*in.Key]
	switch {
	case in.IfMatch != nil && !exists:
		return refusal("NoSuchKey")
	case in.IfMatch != nil && *in.IfMatch != current.etag(), in.IfNoneMatch != nil && exists:
		return refusal("PreconditionFailed")
	}
	data, err := io.ReadAll(in.Body)
	object := fakeObject{data: data, hasPublicACL: in.ACL == types.ObjectCannedACLPublicRead, encryption: in.ServerSideEncryption}
	if object.encryption == "" {
		object.encryption = b.defaultEncryption
	}
	b.objects[*in.Key] = object
	return err
}

// getAnonymously returns an object if a client with no credentials can read it, and otherwise nil.
func (f *fakeS3) getAnonymously(key string) []byte {
	bucket := f.bucket
	if bucket == nil {
		return nil
	}
	object := bucket.objects[key]
	isByACL := object.hasPublicACL && bucket.allowsACLs && !bucket.isOn("IgnorePublicAcls")
	isByPolicy := !bucket.isOn("RestrictPublicBuckets") && slices.ContainsFunc(publicResources(bucket.policy), func(resource string) bool {
		prefix, isPattern := strings.CutSuffix(resource, "*")
		arn := "arn:aws:s3:::" + bucketName + "/" + key
		return resource == arn || isPattern && strings.HasPrefix(arn, prefix)
	})
	if object.encryption == types.ServerSideEncryptionAwsKms || !isByACL && !isByPolicy {
		return nil
	}
	return object.data
}

// publicResources returns the resources of the statements that allow "*". It shares no code with irsad's own reading of policies,
// and so understands only policies that have lists of statements and of resources.
func publicResources(policy string) (resources []string) {
	if policy == "" {
		return nil
	}
	var document struct {
		Statement []struct {
			Effect    string
			Principal json.RawMessage
			Resource  []string
		}
	}
	if err := json.Unmarshal([]byte(policy), &document); err != nil {
		panic(err)
	}
	for _, statement := range document.Statement {
		if statement.Effect == "Allow" && string(statement.Principal) == `"*"` {
			resources = append(resources, statement.Resource...)
		}
	}
	return resources
}

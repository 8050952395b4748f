package cdn

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/irsad/irsad/internal/testkeys"
)

// A fakeCloudFront answers a client's calls from memory, after the SDK has validated their input. Nothing is sent.
// Its listings have one item on each page, so that every test also covers pagination.
type fakeCloudFront struct {
	distributions []*fakeDistribution
	controls      []types.OriginAccessControlSummary
	// usedReferences outlive their distributions, as they do in CloudFront.
	usedReferences []string
	lastID         int
	// calls names the operations so far, and denied names those that fail.
	calls, denied []string
}

type fakeDistribution struct {
	id      string
	version int
	config  *types.DistributionConfig
	tags    []types.Tag
	// isDeploying makes the status InProgress.
	isDeploying bool
}

func (d *fakeDistribution) etag() string { return strconv.Itoa(d.version) }

func (f *fakeCloudFront) client() *cloudfront.Client {
	intercept := middleware.InitializeMiddlewareFunc("fake", func(
		ctx context.Context, in middleware.InitializeInput, _ middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		result, err := f.answer(middleware.GetOperationName(ctx), in.Parameters)
		return middleware.InitializeOutput{Result: result}, middleware.Metadata{}, err
	})
	install := func(stack *middleware.Stack) error { return stack.Initialize.Add(intercept, middleware.After) }
	return cloudfront.New(cloudfront.Options{Region: "us-east-1", APIOptions: []func(*middleware.Stack) error{install}})
}

func refusal(code string) error { return &smithy.GenericAPIError{Code: code} }

func (f *fakeCloudFront) answer(operation string, input any) (any, error) {
	f.calls = append(f.calls, operation)
	if slices.Contains(f.denied, operation) {
		return nil, refusal("AccessDenied")
	}
	switch in := input.(type) {
	case *cloudfront.ListDistributionsInput:
		return f.listDistributions(in), nil
	case *cloudfront.GetDistributionInput:
		return f.getDistribution(in)
	case *cloudfront.CreateDistributionWithTagsInput:
		return f.createDistribution(in.DistributionConfigWithTags)
	case *cloudfront.UpdateDistributionInput:
		return &cloudfront.UpdateDistributionOutput{}, f.updateDistribution(in)
	case *cloudfront.DeleteDistributionInput:
		return &cloudfront.DeleteDistributionOutput{}, f.deleteDistribution(in)
	case *cloudfront.ListOriginAccessControlsInput:
		items, next := pageOf(f.controls, in.Marker)
		list := &types.OriginAccessControlList{Items: items, NextMarker: next, IsTruncated: new(next != nil)}
		return &cloudfront.ListOriginAccessControlsOutput{OriginAccessControlList: list}, nil
	case *cloudfront.CreateOriginAccessControlInput:
		id := f.newID()
		f.controls = append(f.controls, types.OriginAccessControlSummary{Id: &id, Name: in.OriginAccessControlConfig.Name})
		return &cloudfront.CreateOriginAccessControlOutput{OriginAccessControl: &types.OriginAccessControl{Id: &id}}, nil
	case *cloudfront.GetOriginAccessControlInput:
		if !slices.ContainsFunc(f.controls, controlHasID(*in.Id)) {
			return nil, refusal("NoSuchOriginAccessControl")
		}
		return &cloudfront.GetOriginAccessControlOutput{ETag: new("control")}, nil
	case *cloudfront.DeleteOriginAccessControlInput:
		if aws.ToString(in.IfMatch) != "control" {
			return nil, refusal("PreconditionFailed")
		}
		f.controls = slices.DeleteFunc(f.controls, controlHasID(*in.Id))
		return &cloudfront.DeleteOriginAccessControlOutput{}, nil
	}
	return nil, fmt.Errorf("the fake does not implement %s", operation)
}

func controlHasID(id string) func(types.OriginAccessControlSummary) bool {
	return func(control types.OriginAccessControlSummary) bool { return *control.Id == id }
}

func (f *fakeCloudFront) newID() string {
	f.lastID++
	return "E" + strconv.Itoa(f.lastID)
}

func (f *fakeCloudFront) add(config *types.DistributionConfig) *fakeDistribution {
	added := &fakeDistribution{id: f.newID(), config: cloneConfig(config)}
	f.distributions = append(f.distributions, added)
	return added
}

func (f *fakeCloudFront) byID(id string) *fakeDistribution {
	for _, distribution := range f.distributions {
		if distribution.id == id {
			return distribution
		}
	}
	return nil
}

// cloneConfig keeps a caller's edits from reaching the fake other than by a call.
func cloneConfig(config *types.DistributionConfig) (clone *types.DistributionConfig) {
	if err := json.Unmarshal(testkeys.Must(json.Marshal(config)), &clone); err != nil {
		panic(err)
	}
	return clone
}

func pageOf[T any](all []T, marker *string) (items []T, next *string) {
	index, _ := strconv.Atoi(aws.ToString(marker)) // The first page has no marker.
	if index+1 < len(all) {
		next = new(strconv.Itoa(index + 1))
	}
	return all[index:min(index+1, len(all))], next
}

func (f *fakeCloudFront) listDistributions(in *cloudfront.ListDistributionsInput) *cloudfront.ListDistributionsOutput {
	page, next := pageOf(f.distributions, in.Marker)
	list := &types.DistributionList{NextMarker: next, IsTruncated: new(next != nil)}
	for _, stored := range page {
		config := stored.config
		list.Items = append(list.Items, types.DistributionSummary{
			Id: &stored.id, DomainName: new(stored.id + DomainSuffix), Comment: config.Comment, Aliases: config.Aliases,
			Origins: config.Origins, DefaultCacheBehavior: config.DefaultCacheBehavior, CacheBehaviors: config.CacheBehaviors,
		})
	}
	return &cloudfront.ListDistributionsOutput{DistributionList: list}
}

func (f *fakeCloudFront) getDistribution(in *cloudfront.GetDistributionInput) (*cloudfront.GetDistributionOutput, error) {
	stored := f.byID(*in.Id)
	if stored == nil {
		return nil, refusal("NoSuchDistribution")
	}
	status := "Deployed"
	if stored.isDeploying {
		status = "InProgress"
	}
	return &cloudfront.GetDistributionOutput{ETag: new(stored.etag()), Distribution: &types.Distribution{
		ARN: new("arn:" + stored.id), DomainName: new(stored.id + DomainSuffix), Status: &status, DistributionConfig: cloneConfig(stored.config),
	}}, nil
}

func (f *fakeCloudFront) createDistribution(in *types.DistributionConfigWithTags) (*cloudfront.CreateDistributionWithTagsOutput, error) {
	reference := *in.DistributionConfig.CallerReference
	if slices.Contains(f.usedReferences, reference) {
		return nil, refusal("DistributionAlreadyExists")
	}
	f.usedReferences = append(f.usedReferences, reference)
	created := f.add(in.DistributionConfig)
	created.tags = in.Tags.Items
	return &cloudfront.CreateDistributionWithTagsOutput{Distribution: &types.Distribution{Id: &created.id}}, nil
}

func (f *fakeCloudFront) updateDistribution(in *cloudfront.UpdateDistributionInput) error {
	stored := f.byID(*in.Id)
	if aws.ToString(in.IfMatch) != stored.etag() {
		return refusal("PreconditionFailed")
	}
	stored.config = cloneConfig(in.DistributionConfig)
	stored.version++
	stored.isDeploying = true
	return nil
}

func (f *fakeCloudFront) deleteDistribution(in *cloudfront.DeleteDistributionInput) error {
	stored := f.byID(*in.Id)
	switch {
	case stored == nil:
		return refusal("NoSuchDistribution")
	case aws.ToString(in.IfMatch) != stored.etag():
		return refusal("PreconditionFailed")
	case *stored.config.Enabled || stored.isDeploying:
		return refusal("DistributionNotDisabled")
	}
	f.distributions = slices.DeleteFunc(f.distributions, func(other *fakeDistribution) bool { return other == stored })
	return nil
}

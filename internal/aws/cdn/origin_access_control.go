package cdn

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"

	"github.com/irsad/irsad/internal/aws/session"
)

// Control returns the ID of the origin access control, or "". It cannot be tagged, so irsad recognises it by its name.
func (f Manager) Control(ctx context.Context) (string, error) {
	pages := cloudfront.NewListOriginAccessControlsPaginator(f.Client, &cloudfront.ListOriginAccessControlsInput{})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil || page.OriginAccessControlList == nil {
			return "", err
		}
		for _, control := range page.OriginAccessControlList.Items {
			if aws.ToString(control.Name) == f.name() {
				return aws.ToString(control.Id), nil
			}
		}
	}
	return "", nil
}

func (f Manager) ensureControl(ctx context.Context) (string, error) {
	if id, err := f.Control(ctx); id != "" || err != nil {
		return id, err
	}
	config := &types.OriginAccessControlConfig{
		Name: new(f.name()), Description: new("s3://" + f.Bucket), OriginAccessControlOriginType: types.OriginAccessControlOriginTypesS3,
		SigningBehavior: types.OriginAccessControlSigningBehaviorsAlways, SigningProtocol: types.OriginAccessControlSigningProtocolsSigv4,
	}
	out, err := f.Client.CreateOriginAccessControl(ctx, &cloudfront.CreateOriginAccessControlInput{OriginAccessControlConfig: config})
	if err != nil {
		return "", err
	}
	if out.OriginAccessControl == nil {
		return "", errors.New("CloudFront's answer names no access control; check AWS_ENDPOINT_URL")
	}
	return aws.ToString(out.OriginAccessControl.Id), nil
}

// DeleteControl deletes an origin access control that no distribution uses. It succeeds if that is already gone.
func (f Manager) DeleteControl(ctx context.Context, id string) error {
	out, err := f.Client.GetOriginAccessControl(ctx, &cloudfront.GetOriginAccessControlInput{Id: &id})
	if err == nil {
		_, err = f.Client.DeleteOriginAccessControl(ctx, &cloudfront.DeleteOriginAccessControlInput{Id: &id, IfMatch: out.ETag})
	}
	if session.ErrorCode(err) == "NoSuchOriginAccessControl" {
		return nil
	}
	return err
}

package iam

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/irsad/irsad/internal/aws/session"
)

// A RoleChange is what to do to one role. What is empty stays as it is.
type RoleChange struct {
	Create, Delete bool
	// Path is for a new role only.
	Path, Trust, Boundary string
	// Description and MaxSessionSeconds go together, as IAM resets the second if it is left out.
	Description       string
	MaxSessionSeconds int32
	Tags              []Tag
	Add, Remove       Permissions
}

// Change carries one out. Limits come before what they limit, and a new role is
// tagged as it is made, so that the next run can finish one that was cut short.
func (d Directory) Change(ctx context.Context, name string, c RoleChange) error {
	steps := []func(context.Context, *string, RoleChange) error{d.updateLimits, d.updateTrust, d.replacePermissions}
	switch {
	case c.Create:
		steps = append(steps[:0], d.createRole, d.outlasting("NoSuchEntity").addPermissions)
	case c.Delete:
		steps = append(steps[:0], d.removePermissions, d.outlasting("DeleteConflict").deleteRole)
	}
	for _, step := range steps {
		if err := step(ctx, &name, c); err != nil {
			return err
		}
	}
	return nil
}

// outlasting retries a code with which IAM refuses until it has seen the step before.
func (d Directory) outlasting(code string) Directory {
	d.Client = awsiam.New(d.Client.Options(), func(o *awsiam.Options) { o.Retryer = retry.AddWithErrorCodes(o.Retryer, code) })
	return d
}

func (d Directory) createRole(ctx context.Context, name *string, c RoleChange) error {
	_, err := d.Client.CreateRole(ctx, &awsiam.CreateRoleInput{
		RoleName: name, Path: &c.Path, AssumeRolePolicyDocument: &c.Trust, Tags: sdkTags(c.Tags),
		PermissionsBoundary: unlessZero(c.Boundary), Description: unlessZero(c.Description), MaxSessionDuration: unlessZero(c.MaxSessionSeconds),
	})
	return err
}

func (d Directory) deleteRole(ctx context.Context, name *string, _ RoleChange) error {
	_, err := d.Client.DeleteRole(ctx, &awsiam.DeleteRoleInput{RoleName: name})
	return unlessGone(err)
}

func (d Directory) updateLimits(ctx context.Context, name *string, c RoleChange) (err error) {
	if c.Boundary != "" {
		_, err = d.Client.PutRolePermissionsBoundary(ctx, &awsiam.PutRolePermissionsBoundaryInput{RoleName: name, PermissionsBoundary: &c.Boundary})
	}
	if err == nil && c.MaxSessionSeconds != 0 {
		_, err = d.Client.UpdateRole(ctx, &awsiam.UpdateRoleInput{RoleName: name, Description: unlessZero(c.Description), MaxSessionDuration: &c.MaxSessionSeconds})
	}
	if err == nil && len(c.Tags) > 0 {
		_, err = d.Client.TagRole(ctx, &awsiam.TagRoleInput{RoleName: name, Tags: sdkTags(c.Tags)})
	}
	return err
}

func (d Directory) updateTrust(ctx context.Context, name *string, c RoleChange) (err error) {
	if c.Trust != "" {
		_, err = d.Client.UpdateAssumeRolePolicy(ctx, &awsiam.UpdateAssumeRolePolicyInput{RoleName: name, PolicyDocument: &c.Trust})
	}
	return err
}

// replacePermissions adds first, so that pods are never left with neither, unless the role has no room for both.
func (d Directory) replacePermissions(ctx context.Context, name *string, c RoleChange) error {
	err := d.addPermissions(ctx, name, c)
	isFull := session.ErrorCode(err) == "LimitExceeded"
	if err != nil && !isFull {
		return err
	}
	if err := d.removePermissions(ctx, name, c); err != nil || !isFull {
		return err
	}
	return d.addPermissions(ctx, name, c)
}

func (d Directory) addPermissions(ctx context.Context, name *string, c RoleChange) error {
	for _, inline := range c.Add.Inline {
		if _, err := d.Client.PutRolePolicy(ctx, &awsiam.PutRolePolicyInput{RoleName: name, PolicyName: &inline.Name, PolicyDocument: &inline.Document}); err != nil {
			return err
		}
	}
	for _, arn := range c.Add.PolicyARNs {
		if _, err := d.Client.AttachRolePolicy(ctx, &awsiam.AttachRolePolicyInput{RoleName: name, PolicyArn: &arn}); err != nil {
			return err
		}
	}
	return nil
}

func (d Directory) removePermissions(ctx context.Context, name *string, c RoleChange) error {
	for _, arn := range c.Remove.PolicyARNs {
		if _, err := d.Client.DetachRolePolicy(ctx, &awsiam.DetachRolePolicyInput{RoleName: name, PolicyArn: &arn}); unlessGone(err) != nil {
			return err
		}
	}
	for _, inline := range c.Remove.Inline {
		if _, err := d.Client.DeleteRolePolicy(ctx, &awsiam.DeleteRolePolicyInput{RoleName: name, PolicyName: &inline.Name}); unlessGone(err) != nil {
			return err
		}
	}
	return nil
}

func unlessGone(err error) error {
	if session.ErrorCode(err) == "NoSuchEntity" {
		return nil
	}
	return err
}

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func sdkTags(tags []Tag) (converted []types.Tag) {
	for _, tag := range tags {
		converted = append(converted, types.Tag{Key: &tag.Key, Value: &tag.Value})
	}
	return converted
}

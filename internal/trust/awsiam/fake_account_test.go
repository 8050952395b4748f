package awsiam

import (
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/smithy-go"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
)

// A fakeAccount is one AWS account's IAM in memory. It implements iam.ProviderAPI and Credentials.
type fakeAccount struct {
	id session.Account
	// providers maps an ARN to its provider.
	providers map[string]*fakeProvider
	// writeErr, if set, fails every write. assumeErr fails the assumption of the account's role.
	writeErr, assumeErr error
	// beforeCreate, if set, runs when a request to create a provider arrives.
	beforeCreate func()
	writes       int
}

type fakeProvider struct {
	audiences, thumbprints []string
	tags                   map[string]string
}

type option = func(*sdk.Options)

func newFakeAccount(id string) *fakeAccount {
	return &fakeAccount{id: session.Account{Partition: "aws", ID: id}, providers: map[string]*fakeProvider{}}
}

func apiError(code string) error { return session.MarkError(&smithy.GenericAPIError{Code: code}) }

func (a *fakeAccount) roleARN() string { return "arn:aws:iam::" + a.id.ID + ":role/irsad" }

// viaRole returns the account as --account-role would.
func (a *fakeAccount) viaRole() Account {
	return Account{Account: a.id, RoleARN: a.roleARN(), IAM: func(context.Context) (iam.ProviderAPI, error) { return a, a.assumeErr }}
}

func (a *fakeAccount) Caller(context.Context) (session.Caller, error) {
	return session.Caller{ARN: a.roleARN(), Account: a.id}, nil
}

func (a *fakeAccount) Account(context.Context) (session.Account, error) { return a.id, nil }
func (*fakeAccount) NamesAccount() bool                                 { return true }
func (*fakeAccount) Region() string                                     { return "eu-west-1" }
func (*fakeAccount) Refresh(context.Context)                            {}

func (a *fakeAccount) edit(arn string, change func(*fakeProvider)) error {
	switch {
	case a.writeErr != nil:
		return a.writeErr
	case a.providers[arn] == nil:
		return apiError("NoSuchEntity")
	}
	a.writes++
	change(a.providers[arn])
	return nil
}

func (p *fakeProvider) setTags(tags []types.Tag) {
	for _, tag := range tags {
		p.tags[*tag.Key] = *tag.Value
	}
}

func (*fakeAccount) ListRoles(context.Context, *sdk.ListRolesInput, ...option) (*sdk.ListRolesOutput, error) {
	return nil, apiError("AccessDenied")
}

func (a *fakeAccount) ListOpenIDConnectProviders(context.Context, *sdk.ListOpenIDConnectProvidersInput, ...option) (
	*sdk.ListOpenIDConnectProvidersOutput, error,
) {
	out := &sdk.ListOpenIDConnectProvidersOutput{}
	for _, arn := range slices.Sorted(maps.Keys(a.providers)) {
		out.OpenIDConnectProviderList = append(out.OpenIDConnectProviderList, types.OpenIDConnectProviderListEntry{Arn: &arn})
	}
	return out, nil
}

func (a *fakeAccount) GetOpenIDConnectProvider(_ context.Context, in *sdk.GetOpenIDConnectProviderInput, _ ...option) (
	*sdk.GetOpenIDConnectProviderOutput, error,
) {
	provider := a.providers[*in.OpenIDConnectProviderArn]
	if provider == nil {
		return nil, apiError("NoSuchEntity")
	}
	out := &sdk.GetOpenIDConnectProviderOutput{ClientIDList: slices.Clone(provider.audiences), ThumbprintList: provider.thumbprints}
	for key, value := range provider.tags {
		out.Tags = append(out.Tags, types.Tag{Key: &key, Value: &value})
	}
	return out, nil
}

func (a *fakeAccount) CreateOpenIDConnectProvider(_ context.Context, in *sdk.CreateOpenIDConnectProviderInput, _ ...option) (
	*sdk.CreateOpenIDConnectProviderOutput, error,
) {
	if a.beforeCreate != nil {
		a.beforeCreate()
	}
	arn := a.id.ProviderARN(strings.TrimPrefix(*in.Url, "https://"))
	switch {
	case a.writeErr != nil:
		return nil, a.writeErr
	case a.providers[arn] != nil:
		return nil, apiError("EntityAlreadyExists")
	}
	a.writes++
	a.providers[arn] = &fakeProvider{audiences: in.ClientIDList, thumbprints: in.ThumbprintList, tags: map[string]string{}}
	a.providers[arn].setTags(in.Tags)
	return &sdk.CreateOpenIDConnectProviderOutput{}, nil
}

func (a *fakeAccount) TagOpenIDConnectProvider(_ context.Context, in *sdk.TagOpenIDConnectProviderInput, _ ...option) (
	*sdk.TagOpenIDConnectProviderOutput, error,
) {
	return nil, a.edit(*in.OpenIDConnectProviderArn, func(p *fakeProvider) { p.setTags(in.Tags) })
}

func (a *fakeAccount) AddClientIDToOpenIDConnectProvider(_ context.Context, in *sdk.AddClientIDToOpenIDConnectProviderInput, _ ...option) (
	*sdk.AddClientIDToOpenIDConnectProviderOutput, error,
) {
	return nil, a.edit(*in.OpenIDConnectProviderArn, func(p *fakeProvider) { p.audiences = append(p.audiences, *in.ClientID) })
}

func (a *fakeAccount) UpdateOpenIDConnectProviderThumbprint(
	_ context.Context, in *sdk.UpdateOpenIDConnectProviderThumbprintInput, _ ...option,
) (*sdk.UpdateOpenIDConnectProviderThumbprintOutput, error) {
	return nil, a.edit(*in.OpenIDConnectProviderArn, func(p *fakeProvider) { p.thumbprints = in.ThumbprintList })
}

func (a *fakeAccount) DeleteOpenIDConnectProvider(_ context.Context, in *sdk.DeleteOpenIDConnectProviderInput, _ ...option) (
	*sdk.DeleteOpenIDConnectProviderOutput, error,
) {
	return nil, a.edit(*in.OpenIDConnectProviderArn, func(*fakeProvider) { delete(a.providers, *in.OpenIDConnectProviderArn) })
}

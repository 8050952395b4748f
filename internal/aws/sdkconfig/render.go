// Package sdkconfig implements `irsad render aws-config`, for programs that take an AWS config file and not environment variables.
// It renders the file, its Secret, and the patch that a pod needs to use them. Start with [Render].
package sdkconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
)

// DefaultMountPath neither contains nor lies within any of the usual token directories, so it hides no token.
const DefaultMountPath = "/var/run/secrets/aws-config"

// The forms of output.
const (
	AsFile         = "file"
	AsSecret       = "secret"
	AsPatch        = "patch"
	AsSubscription = "subscription"
)

// Options are the command's own flags, as they were typed.
type Options struct {
	As                       string
	Secret, Key              string
	MountPath, TokenPath     string
	ChainRoleARN, ExternalID string
	Containers               []string
	Requests                 []string
	RolePrefix               string
}

// Form returns the form of the output: As, or its default.
func (o Options) Form() string {
	if len(o.Requests) > 0 {
		return cmp.Or(o.As, AsSecret)
	}
	return cmp.Or(o.As, AsFile)
}

// Render returns the output in the chosen form. It makes no network call, and reads no setting of this machine's AWS SDK.
func Render(o Options, settings config.Config) ([]byte, error) {
	o.As = o.Form()
	if err := o.check(); err != nil {
		return nil, err
	}
	all, err := o.credentials(settings)
	if err != nil {
		return nil, err
	}
	switch {
	case o.As == AsSecret:
		return secrets(all)
	case len(all) > 1:
		return nil, fmt.Errorf("--as %s is for one program, but there are %d CredentialsRequests; give one at a time", o.As, len(all))
	case o.As == AsPatch:
		return all[0].patch(o.Containers)
	case o.As == AsSubscription:
		return all[0].subscription()
	default:
		return all[0].File(), nil
	}
}

var (
	externalID = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
	rolePrefix = regexp.MustCompile(`^[\w+=,.@-]{0,63}$`)
)

func (o Options) check() error {
	hasRequests := len(o.Requests) > 0
	isInvalidName := func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }
	switch {
	case !slices.Contains([]string{AsFile, AsSecret, AsPatch, AsSubscription}, o.As):
		return errors.New("--as must be file, secret, patch or subscription")
	case o.Key != CredentialsKey && o.Key != ConfigKey:
		return errors.New("--secret-key must be credentials or config")
	case o.As != AsFile && o.Secret == "" && !hasRequests:
		return errors.New("name the Secret with --secret NAMESPACE/NAME")
	case o.Secret != "" && hasRequests:
		return errors.New("a CredentialsRequest names its Secret; leave out --secret")
	case o.As == AsPatch && len(o.Containers) == 0:
		return errors.New("a patch finds its container by name; pass --container NAME")
	case slices.ContainsFunc(o.Containers, isInvalidName):
		return errors.New("--container must be a name of lower-case letters, digits and hyphens")
	case o.ChainRoleARN != "" && !inject.IsRoleARN(o.ChainRoleARN):
		return errors.New("--chain-role-arn must be a role's ARN, such as arn:aws:iam::444455556666:role/NAME")
	case o.ExternalID != "" && o.ChainRoleARN == "":
		return errors.New("--external-id is for the role in --chain-role-arn; add that, or leave it out")
	case o.ExternalID != "" && (!externalID.MatchString(o.ExternalID) || len(o.ExternalID) > 1224):
		return errors.New("--external-id must be 2 to 1,224 letters, digits and +=,.@:/-_")
	case o.RolePrefix != "" && !hasRequests:
		return errors.New("--role-prefix names the roles of CredentialsRequests; add --credentials-request, or use --role-arn")
	case !rolePrefix.MatchString(o.RolePrefix):
		return errors.New("--role-prefix must be letters, digits and +=,.@-_")
	}
	return nil
}

// credentials returns the Credentials for each CredentialsRequest, or else for the one program that the flags describe.
func (o Options) credentials(settings config.Config) (all []Credentials, err error) {
	common, err := o.commonCredentials(settings)
	if err != nil {
		return nil, err
	}
	requests := []credentialsRequest{{secret: common.Secret}}
	if len(o.Requests) > 0 {
		requests, err = readRequests(o.Requests)
		if err != nil {
			return nil, err
		}
	}
	if len(requests) > 1 && settings.RoleARN != "" {
		return nil, fmt.Errorf("--role-arn would give one role to %d programs; "+
			"use --role-prefix, or give one CredentialsRequest at a time", len(requests))
	}
	defaultTokenPath := path.Join(settings.Injection().MountPath, "token")
	if common.Audience == openShiftAudience || len(o.Requests) > 0 {
		defaultTokenPath = openShiftTokenPath
	}
	for _, request := range requests {
		credentials := common
		credentials.Secret = request.secret
		credentials.TokenPath = cmp.Or(common.TokenPath, request.tokenPath, defaultTokenPath)
		credentials.RoleARN, err = o.roleFor(request, settings, common.Region)
		if err != nil {
			return nil, err
		}
		if err := credentials.check(); err != nil {
			return nil, err
		}
		all = append(all, credentials)
	}
	return all, nil
}

// commonCredentials returns what the flags and settings give to every program.
func (o Options) commonCredentials(settings config.Config) (common Credentials, err error) {
	injection := settings.Injection()
	common = Credentials{
		ChainRoleARN: o.ChainRoleARN, ExternalID: o.ExternalID, Key: o.Key,
		Region: cmp.Or(injection.Region, settings.Region), Audience: injection.Audience, Expiration: injection.Expiration,
	}
	allowsOpenShiftAudience := !settings.IsGiven("audience") || slices.Contains(settings.Audiences, openShiftAudience)
	if len(o.Requests) > 0 && !settings.IsGiven("token-audience") && allowsOpenShiftAudience {
		common.Audience = openShiftAudience
	}
	common.MountPath, err = inject.ParseContainerPath(o.MountPath)
	if err != nil {
		return common, fmt.Errorf("--mount-path %w", err)
	}
	if o.TokenPath != "" {
		common.TokenPath, err = inject.ParseContainerPath(o.TokenPath)
		if err != nil {
			return common, fmt.Errorf("--token-path %w", err)
		}
	}
	if o.Secret != "" {
		common.Secret, err = kube.ParseObjectName(o.Secret)
		if err != nil {
			return common, fmt.Errorf("--secret %w", err)
		}
	}
	return common, nil
}

func (o Options) roleFor(request credentialsRequest, settings config.Config, region string) (string, error) {
	arn := cmp.Or(settings.RoleARN, request.roleARN)
	switch {
	case arn != "":
		return arn, nil
	case len(o.Requests) == 0:
		return "", errors.New("name the role with --role-arn, or give a --credentials-request")
	case o.RolePrefix == "" || settings.AccountID == "":
		return "", fmt.Errorf("the CredentialsRequest in %s has no stsIAMRoleARN; "+
			"pass --role-arn, or --role-prefix and --account-id for the role that ccoctl would name", request.origin)
	}
	name := strings.Join([]string{o.RolePrefix, request.secret.Namespace, request.secret.Name}, "-")
	return fmt.Sprintf("arn:%s:iam::%s:role/%.64s", session.Partition(region), settings.AccountID, name), nil
}

func secrets(all []Credentials) ([]byte, error) {
	var documents [][]byte
	seen := map[kube.ObjectName]Credentials{}
	for _, c := range all {
		earlier, isSeen := seen[c.Secret]
		if isSeen && earlier != c {
			return nil, fmt.Errorf("two CredentialsRequests want the Secret %s with different content; leave one out", c.Secret)
		}
		if isSeen {
			continue
		}
		seen[c.Secret] = c
		document, err := c.secret()
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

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

// DefaultMountPath lies beside every usual folder of a token, and above none.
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

// Form is As, or its default.
func (o Options) Form() string {
	if len(o.Requests) > 0 {
		return cmp.Or(o.As, AsSecret)
	}
	return cmp.Or(o.As, AsFile)
}

// Render makes no call, and reads no setting of this machine's AWS SDK.
func Render(o Options, settings config.Config) ([]byte, error) {
	o.As = o.Form()
	if err := o.check(); err != nil {
		return nil, err
	}
	all, err := o.credentials(settings)
	if err != nil {
		return nil, err
	}
	switch c := all[0]; {
	case o.As == AsSecret:
		return secrets(all)
	case len(all) > 1:
		return nil, fmt.Errorf("--as %s is for one program, but there are %d CredentialsRequests; give one at a time", o.As, len(all))
	case o.As == AsPatch:
		return c.patch(o.Containers)
	case o.As == AsSubscription:
		return c.subscription()
	default:
		return c.File(), nil
	}
}

var (
	externalID = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
	rolePrefix = regexp.MustCompile(`^[\w+=,.@-]{0,63}$`)
)

func (o Options) check() error {
	hasRequests := len(o.Requests) > 0
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{!slices.Contains([]string{AsFile, AsSecret, AsPatch, AsSubscription}, o.As), "--as must be file, secret, patch or subscription"},
		{o.Key != CredentialsKey && o.Key != ConfigKey, "--secret-key must be credentials or config"},
		{o.As != AsFile && o.Secret == "" && !hasRequests, "name the Secret with --secret NAMESPACE/NAME"},
		{o.Secret != "" && hasRequests, "a CredentialsRequest names its Secret; leave out --secret"},
		{o.As == AsPatch && len(o.Containers) == 0, "a patch finds its container by name; pass --container NAME"},
		{slices.ContainsFunc(o.Containers, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }), "--container must be a name of lower-case letters, digits and hyphens"},
		{o.ChainRoleARN != "" && !inject.IsRoleARN(o.ChainRoleARN), "--chain-role-arn must be a role's ARN, such as arn:aws:iam::444455556666:role/NAME"},
		{o.ExternalID != "" && o.ChainRoleARN == "", "--external-id is for the role in --chain-role-arn; add that, or leave it out"},
		{o.ExternalID != "" && (!externalID.MatchString(o.ExternalID) || len(o.ExternalID) > 1224), "--external-id must be 2 to 1,224 letters, digits and +=,.@:/-_"},
		{o.RolePrefix != "" && !hasRequests, "--role-prefix names the roles of CredentialsRequests; add --credentials-request, or use --role-arn"},
		{!rolePrefix.MatchString(o.RolePrefix), "--role-prefix must be letters, digits and +=,.@-_"},
	} {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	return nil
}

func (o Options) credentials(settings config.Config) (all []Credentials, err error) {
	base, err := o.base(settings)
	if err != nil {
		return nil, err
	}
	requests := []request{{secret: base.Secret}}
	if len(o.Requests) > 0 {
		if requests, err = readRequests(o.Requests); err != nil {
			return nil, err
		}
	}
	if len(requests) > 1 && settings.RoleARN != "" {
		return nil, fmt.Errorf("--role-arn would give one role to %d programs; use --role-prefix, or give one CredentialsRequest at a time", len(requests))
	}
	usualTokenPath := path.Join(settings.Injection().MountPath, "token")
	if base.Audience == openShiftAudience || len(o.Requests) > 0 {
		usualTokenPath = openShiftTokenPath
	}
	for _, r := range requests {
		c := base
		c.Secret, c.TokenPath = r.secret, cmp.Or(base.TokenPath, r.tokenPath, usualTokenPath)
		if c.RoleARN, err = o.roleFor(r, settings, c.Region); err == nil {
			err = c.check()
		}
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func (o Options) base(settings config.Config) (c Credentials, err error) {
	injection := settings.Injection()
	c = Credentials{
		ChainRoleARN: o.ChainRoleARN, ExternalID: o.ExternalID, Key: o.Key,
		Region: cmp.Or(injection.Region, settings.Region), Audience: injection.Audience, Expiration: injection.Expiration,
	}
	if len(o.Requests) > 0 && !settings.IsGiven("token-audience") && (!settings.IsGiven("audience") || slices.Contains(settings.Audiences, openShiftAudience)) {
		c.Audience = openShiftAudience
	}
	if c.MountPath, err = inject.ParseContainerPath(o.MountPath); err != nil {
		return c, fmt.Errorf("--mount-path %w", err)
	}
	if o.TokenPath != "" {
		if c.TokenPath, err = inject.ParseContainerPath(o.TokenPath); err != nil {
			return c, fmt.Errorf("--token-path %w", err)
		}
	}
	if o.Secret != "" {
		if c.Secret, err = kube.ParseObjectName(o.Secret); err != nil {
			return c, fmt.Errorf("--secret %w", err)
		}
	}
	return c, nil
}

func (o Options) roleFor(r request, settings config.Config, region string) (string, error) {
	switch arn := cmp.Or(settings.RoleARN, r.roleARN); {
	case arn != "":
		return arn, nil
	case len(o.Requests) == 0:
		return "", errors.New("name the role with --role-arn, or give a --credentials-request")
	case o.RolePrefix == "" || settings.AccountID == "":
		return "", fmt.Errorf("the CredentialsRequest in %s has no stsIAMRoleARN; pass --role-arn, or --role-prefix and --account-id for the role that ccoctl would name", r.origin)
	}
	name := strings.Join([]string{o.RolePrefix, r.secret.Namespace, r.secret.Name}, "-")
	return fmt.Sprintf("arn:%s:iam::%s:role/%.64s", session.Partition(region), settings.AccountID, name), nil
}

func secrets(all []Credentials) ([]byte, error) {
	var documents [][]byte
	seen := map[kube.ObjectName]Credentials{}
	for _, c := range all {
		if earlier, isSeen := seen[c.Secret]; isSeen && earlier != c {
			return nil, fmt.Errorf("two CredentialsRequests want the Secret %s with different content; leave one out", c.Secret)
		} else if isSeen {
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

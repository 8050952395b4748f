package inject

import (
	"regexp"
	"strconv"
	"strings"
	"unique"

	"github.com/irsad/irsad/internal/aws/session"
)

// A Role is the IAM role of one ServiceAccount, with the options that its pods get.
type Role struct {
	ARN string
	// options is interned, because the webhook caches a Role for each ServiceAccount and most have the same options.
	options unique.Handle[options]
}

// options are the Settings after the annotations or the ConfigMap's entry have been applied to them.
type options struct {
	audience, region   string
	expiration         int64
	regionalSTS        bool
	sessionNameFromPod bool
	warnings           warningList
}

// An objectKind names the object that has an annotation, in warnings.
type objectKind string

const (
	kindServiceAccount objectKind = "ServiceAccount"
	kindPod            objectKind = "pod"
)

var (
	roleARNPattern = regexp.MustCompile(`^arn:(aws[a-z-]*:iam::\d{12}|minio:iam:[\w-]*:):role/([!-~]+/)?[\w+=,.@-]{1,64}$`)
	regionPattern  = regexp.MustCompile(`^[a-z]{1,20}(-[a-z0-9]{1,20}){1,5}$`)
)

// IsRoleARN reports whether text has the form of a role's ARN. It also accepts MinIO's ARNs, whose STS speaks the same protocol.
func IsRoleARN(text string) bool { return len(text) <= 2048 && roleARNPattern.MatchString(text) }

// RoleOf returns the role in a ServiceAccount's annotations, and reports whether there is one.
func (s Settings) RoleOf(annotations Annotations) (Role, bool) {
	nameOrARN := s.annotation(annotations, "role-arn")
	if nameOrARN == "" {
		return Role{}, false
	}
	arn := s.fullARN(nameOrARN)
	opts := s.defaultOptions(arn)
	if audience, isSet := annotations[s.AnnotationPrefix+"/audience"]; isSet {
		opts.audience = strings.TrimSpace(audience)
		if opts.audience == "" {
			opts.warnings.addf("the ServiceAccount's audience is empty, so the token is for the API server and not for AWS; remove the annotation")
		}
	}
	opts.setBool(&opts.regionalSTS, kindServiceAccount, "sts-regional-endpoints", s.annotation(annotations, "sts-regional-endpoints"))
	opts = s.withCommonAnnotations(opts, kindServiceAccount, annotations)
	return Role{ARN: arn, options: unique.Make(opts)}, true
}

// fullARN turns a role's name into an ARN, if the settings allow roles to be given by name.
func (s Settings) fullARN(nameOrARN string) string {
	if s.ComposeInAccount == "" || strings.Contains(nameOrARN, "arn:") {
		return nameOrARN
	}
	return "arn:" + session.Partition(s.Region) + ":iam::" + s.ComposeInAccount + ":role/" + nameOrARN
}

// defaultOptions returns the options that the settings give a role, with a warning if its ARN is malformed.
func (s Settings) defaultOptions(arn string) options {
	opts := options{
		audience:           s.Audience,
		region:             s.Region,
		expiration:         s.Expiration,
		regionalSTS:        s.RegionalSTS,
		sessionNameFromPod: s.SessionNameFromPod,
	}
	if !IsRoleARN(arn) {
		opts.warnings.addf("the role %.100q is not of the form arn:aws:iam::111122223333:role/NAME, so AWS will refuse it", arn)
	}
	return opts
}

// withCommonAnnotations applies the annotations that both a ServiceAccount and a pod may have.
func (s Settings) withCommonAnnotations(opts options, kind objectKind, annotations Annotations) options {
	if text := s.annotation(annotations, "token-expiration"); text != "" {
		if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds <= MaxExpiration {
			opts.expiration = max(seconds, MinExpiration)
		} else {
			opts.warnings.addf("the %s's token-expiration %.40q is ignored; write seconds, such as 3600", kind, text)
		}
	}
	if region := s.irsadAnnotation(annotations, "region"); region != "" {
		if regionPattern.MatchString(region) {
			opts.region = region
		} else {
			opts.warnings.addf("the %s's region %.40q is ignored; write a code, such as eu-west-1", kind, region)
		}
	}
	opts.setBool(&opts.sessionNameFromPod, kind, "session-name-from-pod", s.irsadAnnotation(annotations, "session-name-from-pod"))
	return opts
}

// setBool sets field from the text of an annotation. It leaves field alone if the text is empty or is not a Boolean.
func (o *options) setBool(field *bool, kind objectKind, annotation, text string) {
	if text == "" {
		return
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		o.warnings.addf("the %s's %s %.40q is ignored; write true or false", kind, annotation, text)
		return
	}
	*field = value
}

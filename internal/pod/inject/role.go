// Package inject holds the rules that give a pod its role: which role that is,
// and what to add to the pod. They follow AWS's pod identity webhook but for its
// faults, and make no call.
package inject

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unique"

	"github.com/irsad/irsad/internal/aws/session"
)

// Kubernetes refuses a pod whose token has a lifetime outside these, in seconds.
const (
	MinExpiration = 600
	MaxExpiration = 1 << 32
)

const ownPrefix = "irsad.dev"

// Settings apply where no annotation says otherwise.
type Settings struct {
	AnnotationPrefix, MountPath string
	Audience, Region            string
	Expiration                  int64
	RegionalSTS                 bool
	SessionNameFromPod          bool
	// ComposeInAccount, if set, is the account of a role that is given by name.
	ComposeInAccount string
}

// A Role is what the pods of one ServiceAccount get. It is small, as a cluster may have many.
type Role struct {
	ARN   string
	terms unique.Handle[terms]
}

// terms are the rest of a Role, which most have in common.
type terms struct {
	audience, region   string
	expiration         int64
	regionalSTS        bool
	sessionNameFromPod bool
	// warnings has a line for each.
	warnings string
}

// Annotations are an object's.
type Annotations map[string]string

// addition reads an annotation that AWS's webhook lacks, under either prefix.
func (s Settings) addition(annotations Annotations, name string) string {
	if text := strings.TrimSpace(annotations[ownPrefix+"/"+name]); text != "" {
		return text
	}
	return s.annotation(annotations, name)
}

func (s Settings) annotation(annotations Annotations, name string) string {
	return strings.TrimSpace(annotations[s.AnnotationPrefix+"/"+name])
}

// RoleOf reads a ServiceAccount's annotations, and reports whether they name a role.
func (s Settings) RoleOf(annotations Annotations) (Role, bool) {
	arn := s.annotation(annotations, "role-arn")
	if arn == "" {
		return Role{}, false
	}
	arn, t := s.begin(arn)
	if audience, isSet := annotations[s.AnnotationPrefix+"/audience"]; isSet {
		if t.audience = strings.TrimSpace(audience); t.audience == "" {
			t.warn("the ServiceAccount's audience is empty, so the token is for the API server and not for AWS; remove the annotation")
		}
	}
	t.readBool(&t.regionalSTS, "the ServiceAccount's ", "sts-regional-endpoints", s.annotation(annotations, "sts-regional-endpoints"))
	return Role{arn, unique.Make(s.refine(t, "the ServiceAccount's ", annotations))}, true
}

var (
	roleARN    = regexp.MustCompile(`^arn:(aws[a-z-]*:iam::\d{12}|minio:iam:[\w-]*:):role/([!-~]+/)?[\w+=,.@-]{1,64}$`)
	regionCode = regexp.MustCompile(`^[a-z]{1,20}(-[a-z0-9]{1,20}){1,5}$`)
)

// IsRoleARN goes by the form alone. It takes MinIO's too, whose STS speaks the same protocol.
func IsRoleARN(text string) bool { return len(text) <= 2048 && roleARN.MatchString(text) }

// begin returns the whole ARN, and the terms of the settings.
func (s Settings) begin(arn string) (string, terms) {
	if s.ComposeInAccount != "" && !strings.Contains(arn, "arn:") {
		arn = "arn:" + session.Partition(s.Region) + ":iam::" + s.ComposeInAccount + ":role/" + arn
	}
	t := terms{audience: s.Audience, region: s.Region, expiration: s.Expiration, regionalSTS: s.RegionalSTS, sessionNameFromPod: s.SessionNameFromPod}
	if !IsRoleARN(arn) {
		t.warn("the role %.100q is not of the form arn:aws:iam::111122223333:role/NAME, so AWS will refuse it", arn)
	}
	return arn, t
}

// refine applies the annotations that a ServiceAccount and a pod may both have.
func (s Settings) refine(t terms, whose string, annotations Annotations) terms {
	if text := s.annotation(annotations, "token-expiration"); text != "" {
		if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds <= MaxExpiration {
			t.expiration = max(seconds, MinExpiration)
		} else {
			t.warn("%stoken-expiration %.40q is ignored; write seconds, such as 3600", whose, text)
		}
	}
	switch text := s.addition(annotations, "region"); {
	case text == "":
	case regionCode.MatchString(text):
		t.region = text
	default:
		t.warn("%sregion %.40q is ignored; write a code, such as eu-west-1", whose, text)
	}
	t.readBool(&t.sessionNameFromPod, whose, "session-name-from-pod", s.addition(annotations, "session-name-from-pod"))
	return t
}

func (t *terms) readBool(target *bool, whose, name, text string) {
	if text == "" {
		return
	}
	if value, err := strconv.ParseBool(text); err == nil {
		*target = value
	} else {
		t.warn("%s%s %.40q is ignored; write true or false", whose, name, text)
	}
}

// maxWarnings keeps a pod of many containers from burying the first.
const maxWarnings = 10

// warn must be given users' text under %q, which leaves no line end.
func (t *terms) warn(format string, args ...any) {
	if strings.Count(t.warnings, "\n") < maxWarnings {
		t.warnings += fmt.Sprintf(format, args...) + "\n"
	}
}

var containerPath = regexp.MustCompile(`^(/[\w.@+-]+)+$`)

// ParseContainerPath takes only what needs no quoting in a variable or an AWS config file.
func ParseContainerPath(text string) (string, error) {
	if text = path.Clean(text); !containerPath.MatchString(text) {
		return "", errors.New("must be an absolute path of letters, digits and ._-@+, such as /var/run/secrets/aws")
	}
	return text, nil
}

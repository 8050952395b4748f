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

	"github.com/irsad/irsad/internal/account"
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

// A Role is what the pods of one ServiceAccount get.
type Role struct {
	ARN string

	audience, region   string
	expiration         int64
	regionalSTS        bool
	sessionNameFromPod bool
	// warnings are about how the role was written down.
	warnings []string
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
	role := s.newRole(arn)
	if audience, isSet := annotations[s.AnnotationPrefix+"/audience"]; isSet {
		if role.audience = strings.TrimSpace(audience); role.audience == "" {
			role.warn("the ServiceAccount's audience is empty, so the token is for the API server and not for AWS; remove the annotation")
		}
	}
	role.readBool(&role.regionalSTS, "the ServiceAccount's sts-regional-endpoints", s.annotation(annotations, "sts-regional-endpoints"))
	return s.refine(role, "the ServiceAccount's ", annotations), true
}

var (
	roleARN    = regexp.MustCompile(`^arn:(aws[a-z-]*:iam::\d{12}|minio:iam:[\w-]*:):role/([!-~]{1,510}/)?[\w+=,.@-]{1,64}$`)
	regionCode = regexp.MustCompile(`^[a-z]{1,20}(-[a-z0-9]{1,20}){1,5}$`)
)

// IsRoleARN goes by the form alone. It takes MinIO's too, whose STS speaks the same protocol.
func IsRoleARN(text string) bool { return roleARN.MatchString(text) }

func (s Settings) newRole(arn string) Role {
	if s.ComposeInAccount != "" && !strings.Contains(arn, "arn:") {
		arn = "arn:" + account.Partition(s.Region) + ":iam::" + s.ComposeInAccount + ":role/" + arn
	}
	role := Role{
		ARN: arn, audience: s.Audience, region: s.Region, expiration: s.Expiration,
		regionalSTS: s.RegionalSTS, sessionNameFromPod: s.SessionNameFromPod,
	}
	if !IsRoleARN(arn) {
		role.warn("the role %.100q is not of the form arn:aws:iam::111122223333:role/NAME, so AWS will refuse it", arn)
	}
	return role
}

// refine applies the annotations that a ServiceAccount and a pod may both have.
func (s Settings) refine(role Role, whose string, annotations Annotations) Role {
	if text := s.annotation(annotations, "token-expiration"); text != "" {
		if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds <= MaxExpiration {
			role.expiration = max(seconds, MinExpiration)
		} else {
			role.warn("%stoken-expiration %.40q is ignored; write seconds, such as 3600", whose, text)
		}
	}
	switch text := s.addition(annotations, "region"); {
	case text == "":
	case regionCode.MatchString(text):
		role.region = text
	default:
		role.warn("%sregion %.40q is ignored; write a code, such as eu-west-1", whose, text)
	}
	role.readBool(&role.sessionNameFromPod, whose+"session-name-from-pod", s.addition(annotations, "session-name-from-pod"))
	return role
}

func (r *Role) readBool(target *bool, what, text string) {
	if text == "" {
		return
	}
	if value, err := strconv.ParseBool(text); err == nil {
		*target = value
	} else {
		r.warn("%s %.40q is ignored; write true or false", what, text)
	}
}

// maxWarnings keeps a pod of many containers from burying the first.
const maxWarnings = 10

// warn never appends in place, as copies of a cached Role share the list.
func (r *Role) warn(format string, args ...any) {
	if n := len(r.warnings); n < maxWarnings {
		r.warnings = append(r.warnings[:n:n], fmt.Sprintf(format, args...))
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

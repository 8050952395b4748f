// Package inject decides which IAM role a pod gets, and builds the JSON Patch that gives the pod that role.
// The rules are those of AWS's pod identity webhook, without its known bugs. The package makes no network call.
//
// Start with [Settings.PatchPod]. Its [Role] comes from a ServiceAccount's annotations ([Settings.RoleOf]) or from
// a ConfigMap ([Settings.ReadMappings]). policy.yaml holds the same rules in CEL, for a MutatingAdmissionPolicy.
package inject

import (
	"errors"
	"path"
	"regexp"
	"strings"
)

// Kubernetes refuses a pod whose token lifetime, in seconds, is outside these limits.
const (
	MinExpiration = 600
	MaxExpiration = 1 << 32
)

// irsadPrefix is the prefix of the labels and annotations that AWS's webhook does not have.
const irsadPrefix = "irsad.dev"

// Settings are the defaults for every pod. Annotations override some of them.
type Settings struct {
	// AnnotationPrefix is the part of an annotation's name before the slash, such as eks.amazonaws.com.
	AnnotationPrefix string
	// MountPath is the folder in each container that holds the token.
	MountPath        string
	Audience, Region string
	// Expiration is the token's lifetime in seconds.
	Expiration         int64
	RegionalSTS        bool
	SessionNameFromPod bool
	// ComposeInAccount, if set, is the AWS account of any role that is given by its name instead of its ARN.
	ComposeInAccount string
}

// Annotations are the annotations of a pod or a ServiceAccount.
type Annotations map[string]string

// annotation returns the trimmed value of an annotation under the configured prefix.
func (s Settings) annotation(annotations Annotations, name string) string {
	return strings.TrimSpace(annotations[s.AnnotationPrefix+"/"+name])
}

// irsadAnnotation returns the value of an annotation that AWS's webhook does not have.
// Such an annotation may have either prefix, and irsad's wins.
func (s Settings) irsadAnnotation(annotations Annotations, name string) string {
	if value := strings.TrimSpace(annotations[irsadPrefix+"/"+name]); value != "" {
		return value
	}
	return s.annotation(annotations, name)
}

// tokenFileIn returns the path of the token as the containers of pod see it.
func (s Settings) tokenFileIn(pod *Pod) string {
	if pod.isWindows() {
		return "C:" + strings.ReplaceAll(s.MountPath+"/token", "/", `\`)
	}
	return s.MountPath + "/token"
}

var containerPathPattern = regexp.MustCompile(`^(/[\w.@+-]+)+$`)

// ParseContainerPath cleans an absolute path in a container.
// It accepts only characters that need no quoting in an environment variable or in an AWS config file.
func ParseContainerPath(text string) (string, error) {
	cleaned := path.Clean(text)
	if !containerPathPattern.MatchString(cleaned) {
		return "", errors.New("must be an absolute path of letters, digits and ._-@+, such as /var/run/secrets/aws")
	}
	return cleaned, nil
}

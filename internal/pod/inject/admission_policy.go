package inject

import (
	_ "embed"
	"errors"
	"strconv"
	"strings"
)

// policyTemplate is also in the Helm chart, where `make manifests` copies it. It does not use text/template,
// because that package makes the linker keep every method of the AWS SDK, and the binary grows by half.
//
//go:embed policy.yaml
var policyTemplate string

// Policy returns a MutatingAdmissionPolicy and its binding, which apply the rules of [Settings.PatchPod] inside the API server.
func (s Settings) Policy(apiVersion string) ([]byte, error) {
	if s.ComposeInAccount != "" {
		return nil, errors.New("--compose-role-arn works only with the webhook; remove it, and put full ARNs in the annotations")
	}
	// A value is a CEL string inside a YAML string. The settings are printable ASCII, which Go, YAML and CEL all quote alike.
	celString := func(value string) string { return strconv.Quote(strconv.Quote(value)) }
	return []byte(strings.NewReplacer(
		"${API_VERSION}", apiVersion,
		"${NAME}", "irsad",
		"${LABELS}", "{app.kubernetes.io/name: irsad}",
		"${PREFIX}", celString(s.AnnotationPrefix+"/"),
		"${MOUNT_PATH}", celString(s.MountPath),
		"${AUDIENCE}", celString(s.Audience),
		"${REGION}", celString(s.Region),
		"${EXPIRATION}", strconv.Quote(strconv.FormatInt(s.Expiration, 10)),
		"${REGIONAL_STS}", strconv.Quote(strconv.FormatBool(s.RegionalSTS)),
		"${SESSION_NAME_FROM_POD}", strconv.Quote(strconv.FormatBool(s.SessionNameFromPod)),
	).Replace(policyTemplate)), nil
}

package inject

import (
	_ "embed"
	"errors"
	"strconv"
	"strings"
)

// policyTemplate is the chart's too, by `make manifests`. It is no text/template,
// whose use makes the linker keep every method of the AWS SDK: half as much binary again.
//
//go:embed policy.yaml
var policyTemplate string

// Policy returns a MutatingAdmissionPolicy and its binding, which apply the rules of Create within the API server.
func (s Settings) Policy(apiVersion string) ([]byte, error) {
	if s.ComposeInAccount != "" {
		return nil, errors.New("--compose-role-arn is for the webhook alone; annotate with whole ARNs, and leave it out")
	}
	// Settings are printable ASCII, which Go, YAML and CEL quote alike.
	text := func(value string) string { return strconv.Quote(strconv.Quote(value)) }
	return []byte(strings.NewReplacer(
		"${API_VERSION}", apiVersion,
		"${NAME}", "irsad",
		"${LABELS}", "{app.kubernetes.io/name: irsad}",
		"${PREFIX}", text(s.AnnotationPrefix+"/"),
		"${MOUNT_PATH}", text(s.MountPath),
		"${AUDIENCE}", text(s.Audience),
		"${REGION}", text(s.Region),
		"${EXPIRATION}", strconv.Quote(strconv.FormatInt(s.Expiration, 10)),
		"${REGIONAL_STS}", strconv.Quote(strconv.FormatBool(s.RegionalSTS)),
		"${SESSION_NAME_FROM_POD}", strconv.Quote(strconv.FormatBool(s.SessionNameFromPod)),
	).Replace(policyTemplate)), nil
}

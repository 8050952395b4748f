// Package sdkconfig renders credentials for programs that take an AWS config file
// and not variables: the file, its Secret, and what a pod needs to use them.
package sdkconfig

import (
	"fmt"
	"path"
	"strings"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
)

// The keys of the Secret that programs look under.
const (
	CredentialsKey = "credentials"
	ConfigKey      = "config"
)

const (
	openShiftAudience  = "openshift"
	openShiftTokenPath = "/var/run/secrets/openshift/serviceaccount/token" //nolint:gosec // A path.
	apiServerTokenDir  = "/var/run/secrets/kubernetes.io/serviceaccount"   //nolint:gosec // A path.
	sourceProfile      = "web-identity"
)

// Credentials are one program's way to a role. No field needs quoting in the file.
type Credentials struct {
	RoleARN string
	// ChainRoleARN, if set, is assumed in turn, as the role of RoleARN.
	ChainRoleARN, ExternalID string
	Region                   string

	Audience, TokenPath string
	Expiration          int64

	Secret         kube.ObjectName
	Key, MountPath string
}

// File returns the config file.
func (c Credentials) File() []byte {
	var file strings.Builder
	profile := func(header string, settings ...[2]string) {
		fmt.Fprintf(&file, "[%s]\n", header)
		for _, setting := range append(settings, [2]string{"region", c.Region}, [2]string{"sts_regional_endpoints", "regional"}) {
			if setting[1] != "" {
				fmt.Fprintf(&file, "%s = %s\n", setting[0], setting[1])
			}
		}
	}
	webIdentity := [][2]string{{"role_arn", c.RoleARN}, {"web_identity_token_file", c.TokenPath}}
	if c.ChainRoleARN == "" {
		profile("default", webIdentity...)
		return []byte(file.String())
	}
	profile("default", [2]string{"role_arn", c.ChainRoleARN}, [2]string{"source_profile", sourceProfile}, [2]string{"external_id", c.ExternalID})
	file.WriteString("\n")
	profile("profile "+sourceProfile, webIdentity...)
	if c.Key == CredentialsKey {
		file.WriteString("\n# The same, for a program that reads this as a credentials file.\n")
		profile(sourceProfile, webIdentity...)
	}
	return []byte(file.String())
}

func (c Credentials) check() error {
	partition := func(arn string) string { return strings.Split(arn, ":")[1] }
	if c.ChainRoleARN != "" && partition(c.ChainRoleARN) != partition(c.RoleARN) {
		return fmt.Errorf("--chain-role-arn is in another partition than %s, and no trust reaches across; check both", c.RoleARN)
	}
	if clash := inject.PartitionClash(c.RoleARN, c.Region); clash != "" {
		return fmt.Errorf("%s: %s", c.RoleARN, clash)
	}
	return c.checkMounts()
}

// checkMounts refuses those of which one would hide another.
func (c Credentials) checkMounts() error {
	tokenDir := path.Dir(c.TokenPath)
	switch {
	case overlap(tokenDir, apiServerTokenDir):
		return fmt.Errorf("the token's folder %s would hide the pod's token for the API server, or lie within its folder; choose another with --token-path, such as %s",
			tokenDir, openShiftTokenPath)
	case overlap(c.MountPath, tokenDir):
		return fmt.Errorf("--mount-path %s and the token's folder %s lie within each other, so one would hide the other; move one of them", c.MountPath, tokenDir)
	case overlap(c.MountPath, apiServerTokenDir):
		return fmt.Errorf("--mount-path %s would hide the pod's token for the API server, or lie within its folder; choose another, such as %s", c.MountPath, DefaultMountPath)
	}
	return nil
}

// overlap knows that /var/run is a link to /run in most images.
func overlap(a, b string) bool {
	resolved := func(dir string) string {
		dir = strings.TrimSuffix(dir, "/") + "/"
		if below, ok := strings.CutPrefix(dir, "/run/"); ok {
			return "/var/run/" + below
		}
		return dir
	}
	a, b = resolved(a), resolved(b)
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

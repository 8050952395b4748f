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
	openShiftTokenPath = "/var/run/secrets/openshift/serviceaccount/token" //nolint:gosec // This is a path, not a secret.
	apiServerTokenDir  = "/var/run/secrets/kubernetes.io/serviceaccount"   //nolint:gosec // This is a path, not a secret.
	sourceProfile      = "web-identity"
)

// Credentials say how one program assumes its role. Every field has been validated, so that none needs quoting in the file.
type Credentials struct {
	RoleARN string
	// ChainRoleARN, if set, is a second role, which is assumed with the credentials of RoleARN.
	ChainRoleARN, ExternalID string
	Region                   string

	Audience, TokenPath string
	Expiration          int64

	Secret         kube.ObjectName
	Key, MountPath string
}

// File returns the AWS config file.
func (c Credentials) File() []byte {
	webIdentity := []setting{{"role_arn", c.RoleARN}, {"web_identity_token_file", c.TokenPath}}
	if c.ChainRoleARN == "" {
		return []byte(c.profile("default", webIdentity))
	}
	chained := []setting{{"role_arn", c.ChainRoleARN}, {"source_profile", sourceProfile}, {"external_id", c.ExternalID}}
	file := c.profile("default", chained) + "\n" + c.profile("profile "+sourceProfile, webIdentity)
	if c.Key == CredentialsKey {
		file += "\n# The same, for a program that reads this as a credentials file.\n" + c.profile(sourceProfile, webIdentity)
	}
	return []byte(file)
}

type setting struct{ name, value string }

// profile returns one section of the file. It adds the regional settings, and leaves out settings with no value.
func (c Credentials) profile(header string, settings []setting) string {
	var section strings.Builder
	fmt.Fprintf(&section, "[%s]\n", header)
	for _, line := range append(settings, setting{"region", c.Region}, setting{"sts_regional_endpoints", "regional"}) {
		if line.value != "" {
			fmt.Fprintf(&section, "%s = %s\n", line.name, line.value)
		}
	}
	return section.String()
}

func (c Credentials) check() error {
	partition := func(arn string) string { return strings.Split(arn, ":")[1] }
	if c.ChainRoleARN != "" && partition(c.ChainRoleARN) != partition(c.RoleARN) {
		return fmt.Errorf("--chain-role-arn is in another partition than %s, and a role cannot be assumed across partitions; check both",
			c.RoleARN)
	}
	if clash := inject.PartitionMismatch(c.RoleARN, c.Region); clash != "" {
		return fmt.Errorf("%s: %s", c.RoleARN, clash)
	}
	return c.checkMounts()
}

// checkMounts refuses mount paths of which one would hide another.
func (c Credentials) checkMounts() error {
	tokenDir := path.Dir(c.TokenPath)
	switch {
	case overlap(tokenDir, apiServerTokenDir):
		return fmt.Errorf("the token's folder %s would hide the pod's token for the API server, or lie within its folder; "+
			"choose another with --token-path, such as %s",
			tokenDir, openShiftTokenPath)
	case overlap(c.MountPath, tokenDir):
		return fmt.Errorf("--mount-path %s and the token's folder %s lie within each other, so one would hide the other; "+
			"move one of them", c.MountPath, tokenDir)
	case overlap(c.MountPath, apiServerTokenDir):
		return fmt.Errorf("--mount-path %s would hide the pod's token for the API server, or lie within its folder; "+
			"choose another, such as %s", c.MountPath, DefaultMountPath)
	}
	return nil
}

// overlap reports whether one directory contains the other. It takes into account that /var/run is a link to /run in most images.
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

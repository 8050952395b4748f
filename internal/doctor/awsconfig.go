package doctor

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/textfile"
)

// maxSourceProfiles is the length of a source_profile chain at which doctor takes it for a loop.
const maxSourceProfiles = 10

// A configFile is what doctor has learnt from a pod's AWS config file. It keeps no other values, because they may be access keys.
type configFile struct {
	role, tokenPath, region string
	// result is the outcome of the check injection.config-file.
	result Check
}

// A profile is one section of an AWS config file. Its keys are in lower case.
type profile map[string]string

// configSection returns the name of a profile's section in the file that AWS_CONFIG_FILE names.
func configSection(profileName string) string {
	if profileName == "default" {
		return profileName
	}
	return "profile " + profileName
}

// credentialsSection returns the name of a profile's section in the file that AWS_SHARED_CREDENTIALS_FILE names.
func credentialsSection(profileName string) string { return profileName }

// parseINI returns the sections by name. Unlike the SDK's parser, it keeps unknown keys, so that doctor can point out a misspelt one.
func parseINI(data []byte) map[string]profile {
	sections := map[string]profile{}
	current := profile{}
	for line := range strings.Lines(string(textfile.Normalize(data))) {
		line = strings.TrimSpace(line)
		header, _, isClosed := strings.Cut(line, "]")
		separator := strings.IndexAny(line, "=:")
		isComment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";")
		switch {
		case strings.HasPrefix(line, "[") && isClosed:
			name := strings.Join(strings.Fields(header[1:]), " ")
			if name == "profile default" {
				name = "default"
			}
			if sections[name] == nil {
				sections[name] = profile{}
			}
			current = sections[name]
		case separator > 0 && !isComment:
			key := strings.ToLower(strings.TrimSpace(line[:separator]))
			current[key] = strings.TrimSpace(line[separator+1:])
		}
	}
	return sections
}

// followProfiles checks the named profile and each source_profile behind it, up to the one that has the token file.
func followProfiles(sections map[string]profile, profileName string, sectionOf func(profileName string) string) *configFile {
	file := &configFile{region: sections[sectionOf(profileName)]["region"]}
	for depth := range maxSourceProfiles {
		section := sectionOf(profileName)
		file.result = checkProfile(sections, section)
		if file.result.Status == Fail {
			return file
		}
		current := sections[section]
		if current["source_profile"] != "" {
			profileName = current["source_profile"]
			continue
		}
		file.role = current["role_arn"]
		file.tokenPath = current["web_identity_token_file"]
		if depth > 0 {
			file.result.Detail += "; the roles that other profiles assume from it are not checked"
		}
		return file
	}
	file.result = fail("source_profile leads in a circle").withFix("End the chain at a profile that has web_identity_token_file.")
	return file
}

func checkProfile(sections map[string]profile, section string) Check {
	p := sections[section]
	hasTokenFile := p["web_identity_token_file"] != ""
	switch {
	case p == nil:
		return fail("expected the section [%.100s], but the file has %.300q", section, slices.Sorted(maps.Keys(sections))).
			withFix("Give the section that name. " + hintRenderConfig)
	case p["aws_access_key_id"] != "":
		return fail("[%.100s] has aws_access_key_id, which may override the role", section).withFix("Remove the access key from the file.")
	case p["role_arn"] == "":
		return p.explainMissingKey(section, "role_arn")
	case !inject.IsRoleARN(p["role_arn"]):
		return fail("expected arn:aws:iam::ACCOUNT:role/NAME as role_arn in [%.100s], but it is %.200q", section, p["role_arn"]).
			withFix("Write the role's whole ARN, with no quotes.")
	case hasTokenFile && p["source_profile"] != "":
		return explainConflictingKey(section, "source_profile").
			withFix("Move web_identity_token_file into the source profile. " + hintRenderConfig)
	case hasTokenFile && p["credential_source"] != "":
		return explainConflictingKey(section, "credential_source")
	case hasTokenFile && p["credential_process"] != "":
		return explainConflictingKey(section, "credential_process")
	case !hasTokenFile && p["source_profile"] == "":
		return p.explainMissingKey(section, "web_identity_token_file")
	}
	return pass("[%.100s] has the role %s and its token file", section, p["role_arn"])
}

func explainConflictingKey(section, key string) Check {
	return fail("[%.100s] has both %s and web_identity_token_file, which the Go SDK refuses", section, key).withFixf("Remove %s.", key)
}

func (p profile) explainMissingKey(section, key string) Check {
	for _, other := range slices.Sorted(maps.Keys(p)) {
		// The limit on the length spares a long line the costly comparison.
		isMisspelt := other != key && len(other) < 2*len(key) && levenshtein.ComputeDistance(other, key) <= len(key)/2
		if isMisspelt {
			return fail("expected the key %s in [%.100s], but it has %q, which no SDK knows", key, section, other).
				withFixf("Rename that key to %s.", key)
		}
	}
	return fail("[%.100s] has no %s", section, key).withFix("Add it. " + hintRenderConfig)
}

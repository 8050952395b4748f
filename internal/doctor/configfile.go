package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/textfile"
)

const renderAnew = "`irsad render aws-config --as secret` prints a sound one."

// A configFile is what a pod's AWS config file leads to. No other value of it is kept, as it may hold access keys.
type configFile struct {
	role, tokenPath, region string
	verdict                 Check
}

func (e *exam) checkConfigFile(context.Context) Check {
	if !e.workload.usesConfigFile() {
		return skip("the pod uses none")
	}
	return e.workload.file.verdict
}

func (e *exam) readConfigFile(ctx context.Context, w *workload) *configFile {
	found := w.locate(w.configPath())
	if len(found) == 0 {
		return &configFile{verdict: warn("cannot tell what is in %.300q, as no volume is mounted above it", w.configPath()).withFix("Unless the image has that file, mount its Secret there.")}
	}
	text, problem := e.readVolumeFile(ctx, w.pod.Namespace, found[0])
	if problem.Status != "" {
		return &configFile{verdict: problem}
	}
	header := func(profile string) string {
		if profile == "default" || w.value("AWS_CONFIG_FILE") == "" {
			return profile
		}
		return "profile " + profile
	}
	return followProfiles(parseINI(text), cmp.Or(w.value("AWS_PROFILE"), "default"), header)
}

// readVolumeFile returns the zero Check with the file.
func (e *exam) readVolumeFile(ctx context.Context, namespace string, at location) ([]byte, Check) {
	var resource, name string
	var items []corev1.KeyToPath
	switch v := at.volume; {
	case v.Secret != nil:
		resource, name, items = "secrets", v.Secret.SecretName, v.Secret.Items
	case v.ConfigMap != nil:
		resource, name, items = "configmaps", v.ConfigMap.Name, v.ConfigMap.Items
	default:
		return nil, warn("cannot tell what is in the config file, as its volume %s is neither a Secret nor a ConfigMap", v.Name).withFix("Pass its role as --role-arn.")
	}
	files, err := e.readData(ctx, client.Collection{Resource: resource, Namespace: namespace}, name)
	if err != nil {
		return nil, skip("%v", err)
	}
	if files == nil {
		return nil, fail("the pod mounts %s/%s, which does not exist", resource, name).withFix("Create it; " + renderAnew)
	}
	if len(items) > 0 {
		all := files
		files = map[string][]byte{}
		for _, item := range items {
			files[item.Path] = all[item.Key]
		}
	}
	if _, exists := files[at.name]; !exists {
		return nil, fail("expected the file %.100q in %s/%s, but it has %.300q", at.name, resource, name, slices.Sorted(maps.Keys(files))).
			withFix("Give the key that name, or correct the variable that names the file.")
	}
	return files[at.name], Check{}
}

func (e *exam) readData(ctx context.Context, col client.Collection, name string) (map[string][]byte, error) {
	files := map[string][]byte{}
	if col.Resource == "secrets" {
		secret, err := client.Read[corev1.Secret](ctx, e.Cluster, col, name)
		if secret == nil {
			return nil, err
		}
		maps.Copy(files, secret.Data)
		return files, nil
	}
	configMap, err := client.Read[corev1.ConfigMap](ctx, e.Cluster, col, name)
	if configMap == nil {
		return nil, err
	}
	for key, text := range configMap.Data {
		files[key] = []byte(text)
	}
	return files, nil
}

// A profile's keys are in lower case.
type profile map[string]string

func parseINI(data []byte) map[string]profile {
	sections, current := map[string]profile{}, profile{}
	for line := range strings.Lines(string(textfile.Normalize(data))) {
		line = strings.TrimSpace(line)
		split := strings.IndexAny(line, "=:")
		switch header, _, isClosed := strings.Cut(line, "]"); {
		case strings.HasPrefix(line, "[") && isClosed:
			name := strings.Join(strings.Fields(header[1:]), " ")
			if name == "profile default" {
				name = "default"
			}
			if sections[name] == nil {
				sections[name] = profile{}
			}
			current = sections[name]
		case split > 0 && line[0] != '#' && line[0] != ';':
			current[strings.ToLower(strings.TrimSpace(line[:split]))] = strings.TrimSpace(line[split+1:])
		}
	}
	return sections
}

// followProfiles goes along source_profile to the one that has the token.
func followProfiles(sections map[string]profile, name string, header func(string) string) *configFile {
	file := &configFile{region: sections[header(name)]["region"]}
	for hop := range 10 {
		p := sections[header(name)]
		if file.verdict = p.check(header(name), sections); file.verdict.Status == Fail {
			return file
		}
		if p["source_profile"] == "" {
			if file.role, file.tokenPath = p["role_arn"], p["web_identity_token_file"]; hop > 0 {
				file.verdict.Detail += "; the roles that it then chains into are not checked"
			}
			return file
		}
		name = p["source_profile"]
	}
	file.verdict = fail("source_profile leads in a circle").withFix("End it at a profile with web_identity_token_file.")
	return file
}

func (p profile) check(header string, sections map[string]profile) Check {
	switch {
	case p == nil:
		return fail("expected the section [%.100s], but the file has %.300q", header, slices.Sorted(maps.Keys(sections))).withFix("Name it so; " + renderAnew)
	case p["aws_access_key_id"] != "":
		return fail("[%.100s] has aws_access_key_id, which may win over the role", header).withFix("Remove the access key from the file.")
	case p["role_arn"] == "":
		return p.lacks(header, "role_arn")
	case !inject.IsRoleARN(p["role_arn"]):
		return fail("expected arn:aws:iam::ACCOUNT:role/NAME as role_arn in [%.100s], but it is %.200q", header, p["role_arn"]).withFix("Write the role's whole ARN, with no quotes.")
	case p["source_profile"] != "" && p["web_identity_token_file"] != "":
		return clash(header, "source_profile").withFix("Put the token into the source profile; " + renderAnew)
	case p["credential_source"] != "" && p["web_identity_token_file"] != "":
		return clash(header, "credential_source")
	case p["credential_process"] != "" && p["web_identity_token_file"] != "":
		return clash(header, "credential_process")
	case p["source_profile"] == "" && p["web_identity_token_file"] == "":
		return p.lacks(header, "web_identity_token_file")
	}
	return pass("[%.100s] has the role %s and its token file", header, p["role_arn"])
}

func clash(header, key string) Check {
	return fail("[%.100s] has both %s and web_identity_token_file, which the Go SDK refuses", header, key).withFix("Remove %s.", key)
}

func (p profile) lacks(header, key string) Check {
	for _, other := range slices.Sorted(maps.Keys(p)) {
		if other != key && len(other) < 2*len(key) && levenshtein.ComputeDistance(other, key) <= len(key)/2 {
			return fail("expected the key %s in [%.100s], but it has %q, which no SDK knows", key, header, other).withFix("Rename that key to %s.", key)
		}
	}
	return fail("[%.100s] has no %s", header, key).withFix("Add it; " + renderAnew)
}

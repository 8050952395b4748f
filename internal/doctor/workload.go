package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	roleVariable  = "AWS_ROLE_ARN"
	tokenVariable = "AWS_WEB_IDENTITY_TOKEN_FILE" //nolint:gosec // A name.
)

// A workload is one container, as an AWS SDK in it would see things. Its methods take a nil one as unknown.
type workload struct {
	pod       *corev1.Pod
	container corev1.Container
	// file is set if the SDK would go by a config file.
	file *configFile
}

func (e *exam) examine(ctx context.Context, pod *corev1.Pod) *workload {
	all := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	i := slices.IndexFunc(all, func(c corev1.Container) bool {
		candidate := workload{container: c}
		return c.Name == e.Container || e.Container == "" && (candidate.has(roleVariable) || candidate.has(tokenVariable) || candidate.configPath() != "")
	})
	if i < 0 && e.Container != "" && pod == e.pod {
		return nil
	}
	w := &workload{pod: pod, container: all[max(0, i)]}
	if w.configPath() != "" && !w.has(tokenVariable) {
		w.file = e.readConfigFile(ctx, w)
	}
	if w.file != nil && w.file.tokenPath == "" && e.annotation("role-arn") != "" {
		w.file = nil // it is for other settings, and the role was meant to be injected
	}
	return w
}

func (w *workload) variable(name string) (found corev1.EnvVar) {
	for _, v := range w.container.Env {
		if v.Name == name {
			found = v
		}
	}
	return found
}

func (w *workload) has(name string) bool {
	v := w.variable(name)
	return v.Value != "" || v.ValueFrom != nil
}

// value is "" unless the pod has it in so many words.
func (w *workload) value(name string) string {
	if text := w.variable(name).Value; !strings.Contains(text, "$(") {
		return text
	}
	return ""
}

func (w *workload) configPath() string {
	return cmp.Or(w.value("AWS_CONFIG_FILE"), w.value("AWS_SHARED_CREDENTIALS_FILE"))
}

func (w *workload) usesConfigFile() bool { return w != nil && w.file != nil }

func (w *workload) hasCredentials() bool {
	return w != nil && (w.file != nil || w.has(roleVariable) || w.has(tokenVariable))
}

// hidesRole reports whether the container may have a role that its pod does not show.
func (w *workload) hidesRole() bool {
	return w != nil && w.file == nil && w.value(roleVariable) == "" && (w.has(roleVariable) || len(w.container.EnvFrom) > 0 && w.onlyAudience() != "")
}

// onlyAudience is that of the pod's one token that is not for the API server, or "".
func (w *workload) onlyAudience() string {
	if w == nil {
		return ""
	}
	var audiences []string
	for _, volume := range w.pod.Spec.Volumes {
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if t := source.ServiceAccountToken; t != nil && t.Audience != "" {
				audiences = append(audiences, t.Audience)
			}
		}
	}
	if len(audiences) != 1 || w.file == nil && !w.has(roleVariable) && len(w.container.EnvFrom) == 0 {
		return "" // it may be any other service's
	}
	return audiences[0]
}

func (w *workload) role() string {
	switch {
	case w == nil:
		return ""
	case w.file != nil:
		return w.file.role
	}
	return w.value(roleVariable)
}

// tokenPath is relative only if that leaves the working folder to the image.
func (w *workload) tokenPath() string {
	file := strings.ReplaceAll(strings.TrimPrefix(w.value(tokenVariable), "C:"), `\`, "/")
	if w.file != nil {
		file = w.file.tokenPath
	}
	if file == "" || path.IsAbs(file) {
		return file
	}
	return path.Join(w.container.WorkingDir, file)
}

// A location is where a path leads in a container.
type location struct {
	mount  corev1.VolumeMount
	volume corev1.Volume
	// name is the file's within the volume.
	name string
}

// locate returns each mount above a file, the one that wins first.
func (w *workload) locate(file string) (found []location) {
	resolved := func(p string) string { return strings.Replace(path.Clean(p)+"/", "/var/run/", "/run/", 1) }
	for _, mount := range w.container.VolumeMounts {
		below, isBelow := strings.CutPrefix(resolved(file), strings.TrimSuffix(resolved(mount.MountPath), "//"))
		if i := slices.IndexFunc(w.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); isBelow && i >= 0 {
			found = append(found, location{mount, w.pod.Spec.Volumes[i], strings.Trim(path.Join(mount.SubPath, below), "/")})
		}
	}
	slices.SortStableFunc(found, func(a, b location) int { return len(resolved(b.mount.MountPath)) - len(resolved(a.mount.MountPath)) })
	return found
}

func (l location) token() *corev1.ServiceAccountTokenProjection {
	if l.volume.Projected == nil {
		return nil
	}
	for _, source := range l.volume.Projected.Sources {
		if source.ServiceAccountToken != nil && path.Clean(source.ServiceAccountToken.Path) == l.name {
			return source.ServiceAccountToken
		}
	}
	return nil
}

func (w *workload) audience() (audience string, isSet bool) {
	if w == nil || w.tokenPath() == "" {
		return "", false
	}
	if found := w.locate(w.tokenPath()); len(found) > 0 && found[0].token() != nil {
		return found[0].token().Audience, true
	}
	return "", false
}

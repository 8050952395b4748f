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
	tokenVariable = "AWS_WEB_IDENTITY_TOKEN_FILE" //nolint:gosec // This is a variable's name, not a credential.
)

// A workload is one container of a pod, as an AWS SDK inside it would see its variables and files.
// A nil workload means that there is no pod. The methods that the checks call before they know that accept nil.
type workload struct {
	pod       *corev1.Pod
	container corev1.Container
	// config is set if the SDK would take its credentials from an AWS config file.
	config *configFile
}

// inspectPod chooses the container that --container names, or else the first with AWS settings, or else the first of all.
// It returns nil if the user's pod has no container of that name.
func (c *checker) inspectPod(ctx context.Context, pod *corev1.Pod) *workload {
	containers := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	i := slices.IndexFunc(containers, func(container corev1.Container) bool {
		if c.Container != "" {
			return container.Name == c.Container
		}
		candidate := workload{container: container}
		return candidate.hasEnv(roleVariable) || candidate.hasEnv(tokenVariable) || candidate.configPath() != ""
	})
	if i < 0 && c.Container != "" && pod == c.pod {
		return nil
	}
	w := &workload{pod: pod, container: containers[max(0, i)]}
	if w.configPath() != "" && !w.hasEnv(tokenVariable) {
		config := c.readConfigFile(ctx, w)
		// If the file names no token and the ServiceAccount has a role, the file is for other settings and the role was to be injected.
		if config.tokenPath != "" || c.annotation("role-arn") == "" {
			w.config = config
		}
	}
	return w
}

// env returns the last variable of that name, which is the one that the container gets.
func (w *workload) env(name string) corev1.EnvVar {
	for _, variable := range slices.Backward(w.container.Env) {
		if variable.Name == name {
			return variable
		}
	}
	return corev1.EnvVar{}
}

func (w *workload) hasEnv(name string) bool {
	variable := w.env(name)
	return variable.Value != "" || variable.ValueFrom != nil
}

// envValue returns a variable's literal value. It is "" if the value comes from valueFrom, or refers to another variable.
func (w *workload) envValue(name string) string {
	value := w.env(name).Value
	if strings.Contains(value, "$(") {
		return ""
	}
	return value
}

func (w *workload) configPath() string {
	return cmp.Or(w.envValue("AWS_CONFIG_FILE"), w.envValue("AWS_SHARED_CREDENTIALS_FILE"))
}

func (w *workload) usesConfigFile() bool { return w != nil && w.config != nil }

func (w *workload) hasCredentials() bool {
	return w != nil && (w.usesConfigFile() || w.hasEnv(roleVariable) || w.hasEnv(tokenVariable))
}

// mayHaveHiddenRole reports whether the container may get a role from valueFrom or envFrom, where the pod's spec does not show it.
func (w *workload) mayHaveHiddenRole() bool {
	if w == nil || w.usesConfigFile() || w.envValue(roleVariable) != "" {
		return false
	}
	return w.hasEnv(roleVariable) || (len(w.container.EnvFrom) > 0 && w.likelyAudience() != "")
}

func (w *workload) role() string {
	switch {
	case w == nil:
		return ""
	case w.usesConfigFile():
		return w.config.role
	}
	return w.envValue(roleVariable)
}

// tokenPath returns the path of the token file, or "". It is relative only if the pod leaves the working directory to the image.
func (w *workload) tokenPath() string {
	// A Windows container's path is converted to the form that volume mounts use.
	file := strings.ReplaceAll(strings.TrimPrefix(w.envValue(tokenVariable), "C:"), `\`, "/")
	if w.usesConfigFile() {
		file = w.config.tokenPath
	}
	if file == "" || path.IsAbs(file) {
		return file
	}
	return path.Join(w.container.WorkingDir, file)
}

// audience returns the audience of the projected token at the token file's path, if there is such a token.
func (w *workload) audience() (audience string, isProjected bool) {
	if w == nil || w.tokenPath() == "" {
		return "", false
	}
	mounts := w.mountsAbove(w.tokenPath())
	if len(mounts) == 0 || mounts[0].projectedToken() == nil {
		return "", false
	}
	return mounts[0].projectedToken().Audience, true
}

// likelyAudience is for a pod whose token file is not known. If exactly one projected token names an audience, it returns that.
// It returns "" for a container with no sign of using AWS, because the token may then be for any other service.
func (w *workload) likelyAudience() string {
	if w == nil {
		return ""
	}
	var audiences []string
	for _, volume := range w.pod.Spec.Volumes {
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if token := source.ServiceAccountToken; token != nil && token.Audience != "" {
				audiences = append(audiences, token.Audience)
			}
		}
	}
	mayUseAWS := w.usesConfigFile() || w.hasEnv(roleVariable) || len(w.container.EnvFrom) > 0
	if len(audiences) != 1 || !mayUseAWS {
		return ""
	}
	return audiences[0]
}

// isTokenReadableOnlyByRoot follows the kubelet, which makes a token private to the pod's fsGroup or runAsUser if either is set.
func (w *workload) isTokenReadableOnlyByRoot() bool {
	podContext := cmp.Or(w.pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	containerContext := cmp.Or(w.container.SecurityContext, &corev1.SecurityContext{})
	user := cmp.Or(containerContext.RunAsUser, podContext.RunAsUser)
	if podContext.FSGroup != nil {
		return *podContext.FSGroup == 0 && (user == nil || *user == 0)
	}
	return user != nil && *user == 0
}

// A mountedFile is a path in a container, traced to a volume that is mounted above it.
type mountedFile struct {
	mount  corev1.VolumeMount
	volume corev1.Volume
	// name is the file's path within the volume.
	name string
}

// mountsAbove returns every mount that contains file. The deepest comes first, because it hides the others.
func (w *workload) mountsAbove(file string) []mountedFile {
	var found []mountedFile
	for _, mount := range w.container.VolumeMounts {
		// The canonical form of the root directory is "//".
		below, isBelow := strings.CutPrefix(canonicalPath(file), strings.TrimSuffix(canonicalPath(mount.MountPath), "//"))
		i := slices.IndexFunc(w.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		if isBelow && i >= 0 {
			name := strings.Trim(path.Join(mount.SubPath, below), "/")
			found = append(found, mountedFile{mount: mount, volume: w.pod.Spec.Volumes[i], name: name})
		}
	}
	slices.SortStableFunc(found, func(a, b mountedFile) int {
		return len(canonicalPath(b.mount.MountPath)) - len(canonicalPath(a.mount.MountPath))
	})
	return found
}

// canonicalPath ends a path with a slash, so that prefixes match whole names. It resolves /var/run, which images link to /run.
func canonicalPath(name string) string {
	return strings.Replace(path.Clean(name)+"/", "/var/run/", "/run/", 1)
}

// projectedToken returns the ServiceAccount token that the volume projects at this file, or nil.
func (f mountedFile) projectedToken() *corev1.ServiceAccountTokenProjection {
	if f.volume.Projected == nil {
		return nil
	}
	for _, source := range f.volume.Projected.Sources {
		if source.ServiceAccountToken != nil && path.Clean(source.ServiceAccountToken.Path) == f.name {
			return source.ServiceAccountToken
		}
	}
	return nil
}

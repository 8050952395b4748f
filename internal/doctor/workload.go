package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/cluster"
	"github.com/irsad/irsad/internal/inject"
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

func (e *exam) restart() string {
	if metav1.GetControllerOf(e.pod) == nil {
		return "Delete the pod and create it again; no controller will."
	}
	return e.Tools.Kubectl + " " + cluster.Restart(e.pod)
}

func (e *exam) noWorkload() Check {
	if e.pod != nil {
		return fail("the pod has no container %.100q", e.Container).withFix("Check --container.")
	}
	return skip("there is no pod to look at")
}

func (e *exam) checkVariables(context.Context) Check {
	w := e.workload
	switch {
	case w == nil:
		return e.noWorkload()
	case w.has("AWS_ACCESS_KEY_ID"):
		return fail("container %s sets AWS_ACCESS_KEY_ID, which wins over its role", w.container.Name).withFix("Remove that variable and AWS_SECRET_ACCESS_KEY.")
	case w.file != nil:
		return pass("container %s has no variable that wins over its config file", w.container.Name)
	case !w.hasCredentials() && w.hidesRole():
		return skip("container %s may have its variables from envFrom", w.container.Name)
	case !w.hasCredentials():
		return e.explainNoVariables()
	case !w.has(roleVariable) || !w.has(tokenVariable):
		return fail("container %s sets only one of %s and %s, so a webhook adds neither", w.container.Name, roleVariable, tokenVariable).withFix("Set both, or neither.")
	case len(w.container.EnvFrom) > 0:
		return pass("container %s has the role and the token file; its envFrom was not searched for access keys", w.container.Name)
	}
	return pass("container %s has the role and the token file", w.container.Name)
}

func (e *exam) explainNoVariables() Check {
	w := e.workload
	check := fail("container %s has neither %s nor a config file", w.container.Name, roleVariable)
	if _, optsOut := w.pod.Labels[inject.SkipLabel]; optsOut {
		check.Detail += "; the pod has the label " + inject.SkipLabel
		return check.withFix("Remove that label from the pod's template.")
	}
	if !e.Injection.Serves(w.pod.Annotations, w.container.Name) {
		check.Detail += "; the pod's skip-containers or include-containers leaves it out"
		return check.withFix("Correct that annotation in the pod's template, or name another container with --container.")
	}
	if e.pod == nil {
		return skip("no pod gets them")
	}
	check.Detail += "; it was created before its ServiceAccount had the role, or while injection was down"
	return check.withFix("%s", e.restart())
}

func (e *exam) checkTokenFile(context.Context) Check {
	w := e.workload
	if w == nil || w.tokenPath() == "" {
		return skip("no token file is known")
	}
	found := w.locate(w.tokenPath())
	hidden := slices.IndexFunc(found, func(l location) bool { return l.token() != nil })
	switch {
	case !path.IsAbs(w.tokenPath()):
		return warn("cannot tell where %.300q is, as it starts from the image's working folder", w.tokenPath()).withFix("Give the token file's whole path.")
	case hidden > 0:
		return fail("the volume %s is mounted at %.300q, and covers the token of %s", found[0].mount.Name, found[0].mount.MountPath, found[hidden].mount.Name).withFix("Mount it elsewhere.")
	case len(found) == 0:
		return fail("no volume is mounted above the token file %.300q", w.tokenPath()).withFix(addAProjection)
	case hidden < 0 && (found[0].volume.EmptyDir != nil || found[0].volume.CSI != nil):
		return warn("cannot tell what is at %.300q, as the volume %s is filled at run time", w.tokenPath(), found[0].mount.Name).withFix("Pass that file as --token-file.")
	case hidden < 0:
		return fail("the volume %s is mounted at %.300q, and covers the token file %.300q, but projects no token there", found[0].mount.Name, found[0].mount.MountPath, w.tokenPath()).
			withFix("Mount a projected token at the token file's folder, and this volume elsewhere.")
	case found[0].mount.SubPath != "":
		return fail("the token is mounted with subPath, under which it is never renewed").withFix("Mount its whole volume.")
	case w.isReadableByRootAlone():
		return warn("the pod runs as user 0, so only root can read the token; a program that switches to another user gets \"permission denied\"").
			withFix("If it does, set the pod's fsGroup to that user's group, or run it as that user.")
	}
	return pass("%.300s is a projected token", w.tokenPath())
}

func (w *workload) isReadableByRootAlone() bool {
	pod := cmp.Or(w.pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	user := cmp.Or(cmp.Or(w.container.SecurityContext, &corev1.SecurityContext{}).RunAsUser, pod.RunAsUser)
	if pod.FSGroup != nil {
		return *pod.FSGroup == 0 && (user == nil || *user == 0)
	}
	return user != nil && *user == 0
}

func (e *exam) checkRegion(context.Context) Check {
	w := e.workload
	if !w.hasCredentials() {
		return skip("there is no pod to look at")
	}
	region := cmp.Or(w.value("AWS_REGION"), w.value("AWS_DEFAULT_REGION"))
	if w.file != nil {
		region = cmp.Or(region, w.file.region)
	}
	const setRegion = "Set AWS_REGION in the pod, or give the webhook --aws-default-region."
	switch clash := inject.PartitionClash(e.role, cmp.Or(region, "us-east-1")); {
	case region == "" && (w.has("AWS_REGION") || len(w.container.EnvFrom) > 0):
		return skip("the region may come from a ConfigMap or a Secret")
	case region == "" && clash != "":
		return fail("the pod has no region, so its SDK calls the commercial STS, which does not know the partition of %s", e.role).withFix(setRegion)
	case region == "":
		return warn("the pod has no region; some SDKs then fail, and others call the global STS").withFix(setRegion)
	case clash != "":
		return fail("%s", clash).withFix(setRegion)
	}
	return pass("%.100s", region)
}

package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
)

func (e *exam) restart() string {
	if metav1.GetControllerOf(e.pod) == nil {
		return "Delete the pod and create it again; no controller will."
	}
	return e.Tools.Kubectl + " " + client.Restart(e.pod)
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

package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
)

func (c *checker) restartPodFix() string {
	if metav1.GetControllerOf(c.pod) == nil {
		return "Delete the pod and create it again yourself, because it has no controller."
	}
	return c.Tools.Kubectl + " " + client.Restart(c.pod)
}

func (c *checker) checkVariables(context.Context) Check {
	w := c.workload
	if w == nil && c.pod != nil {
		return fail("the pod has no container %.100q", c.Container).withFix("Check --container.")
	}
	if w == nil {
		return skip(noPod)
	}
	name := w.container.Name
	switch {
	case w.hasEnv("AWS_ACCESS_KEY_ID"):
		return fail("container %s sets AWS_ACCESS_KEY_ID, which wins over its role", name).
			withFix("Remove that variable and AWS_SECRET_ACCESS_KEY.")
	case w.usesConfigFile():
		return pass("container %s has no variable that overrides its config file", name)
	case !w.hasCredentials() && w.mayHaveHiddenRole():
		return skip("container %s may get its variables from envFrom, which doctor does not read", name)
	case !w.hasCredentials():
		return c.explainMissingVariables()
	case !w.hasEnv(roleVariable) || !w.hasEnv(tokenVariable):
		return fail("container %s sets only one of %s and %s, so a webhook adds neither", name, roleVariable, tokenVariable).
			withFix("Set both, or neither.")
	case len(w.container.EnvFrom) > 0:
		return pass("container %s has the role and the token file; its envFrom was not searched for access keys", name)
	}
	return pass("container %s has the role and the token file", name)
}

func (c *checker) explainMissingVariables() Check {
	w := c.workload
	check := fail("container %s has neither %s nor a config file", w.container.Name, roleVariable)
	if _, optsOut := w.pod.Labels[inject.SkipLabel]; optsOut {
		check.Detail += "; the pod has the label " + inject.SkipLabel
		return check.withFix("Remove that label from the pod's template.")
	}
	if !c.Injection.AllowsContainer(w.pod.Annotations, w.container.Name) {
		check.Detail += "; the pod's skip-containers or include-containers annotation excludes it"
		return check.withFix("Correct that annotation in the pod's template, or name another container with --container.")
	}
	if c.pod == nil {
		return skip("a new pod gets no AWS variables; pass --pod to check a pod that sets its own")
	}
	check.Detail += "; the pod was created before its ServiceAccount had the role, or while injection was down"
	return check.withFix(c.restartPodFix())
}

func (c *checker) checkTokenFile(context.Context) Check {
	w := c.workload
	if w == nil {
		return skip(noPod)
	}
	tokenPath := w.tokenPath()
	if tokenPath == "" {
		return skip("no token file to check; container %s does not name one", w.container.Name)
	}
	if !path.IsAbs(tokenPath) {
		return warn("cannot tell where %.300q is, because it is relative to the image's working directory", tokenPath).
			withFix("Use an absolute path for the token file.")
	}
	mounts := w.mountsAbove(tokenPath)
	if len(mounts) == 0 {
		return fail("no volume is mounted above the token file %.300q", tokenPath).withFix(fixAddProjection)
	}

	visible := mounts[0]
	withToken := slices.IndexFunc(mounts, func(file mountedFile) bool { return file.projectedToken() != nil })
	switch {
	case withToken > 0:
		return fail("the volume %s is mounted at %.300q, and covers the token of the volume %s",
			visible.mount.Name, visible.mount.MountPath, mounts[withToken].mount.Name).
			withFixf("Mount the volume %s elsewhere.", visible.mount.Name)
	case withToken < 0 && (visible.volume.EmptyDir != nil || visible.volume.CSI != nil):
		return warn("cannot tell what is at %.300q, because the volume %s is filled at run time", tokenPath, visible.mount.Name).
			withFix("Pass that file as --token-file.")
	case withToken < 0:
		return fail("the volume %s is mounted at %.300q, and covers the token file %.300q, but projects no token there",
			visible.mount.Name, visible.mount.MountPath, tokenPath).
			withFix("Mount a projected token at the token file's directory, and this volume elsewhere.")
	case visible.mount.SubPath != "":
		return fail("the token is mounted with subPath, so it is never renewed").withFix("Mount the whole volume.")
	case w.isTokenReadableOnlyByRoot():
		return warn(`the pod runs as user 0, so only root can read the token; a program that switches to another user gets "permission denied"`).
			withFix("If the program does that, set the pod's fsGroup to that user's group, or run the pod as that user.")
	}
	return pass("%.300s is a projected token", tokenPath)
}

func (c *checker) checkRegion(context.Context) Check {
	w := c.workload
	if !w.hasCredentials() {
		return skip("no pod with AWS credentials to check; see injection.variables")
	}
	region := cmp.Or(w.envValue("AWS_REGION"), w.envValue("AWS_DEFAULT_REGION"))
	if w.usesConfigFile() {
		region = cmp.Or(region, w.config.region)
	}
	const fixRegion = "Set AWS_REGION in the pod, or give the webhook --aws-default-region."
	clash := inject.PartitionMismatch(c.role, cmp.Or(region, globalSTSRegion))
	switch {
	case region == "" && (w.hasEnv("AWS_REGION") || len(w.container.EnvFrom) > 0):
		return skip("the region may come from a ConfigMap or a Secret, which doctor does not read")
	case region == "" && clash != "":
		return fail("the pod has no region, so its SDK calls the commercial STS, which does not know the partition of %s", c.role).
			withFix(fixRegion)
	case region == "":
		return warn("the pod has no region; some SDKs then fail, and others call the global STS").withFix(fixRegion)
	case clash != "":
		return fail("%s", clash).withFix(fixRegion)
	}
	return pass("%.100s", region)
}

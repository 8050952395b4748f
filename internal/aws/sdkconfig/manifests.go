package sdkconfig

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/internal/pod/inject"
)

const configVolume = "aws-config"

func (c Credentials) secret() ([]byte, error) {
	return yaml.Marshal(corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: c.Secret.Meta(),
		Type: corev1.SecretTypeOpaque, StringData: map[string]string{c.Key: string(c.File())},
	})
}

// tokenVolume returns the volume name that is usual for the token's directory. The volume then replaces
// one that the pod already has, and a webhook does not add a second.
func (c Credentials) tokenVolume() string {
	if path.Dir(c.TokenPath) == path.Dir(openShiftTokenPath) {
		return "bound-sa-token"
	}
	return inject.TokenVolume
}

func (c Credentials) volumes() []corev1.Volume {
	return []corev1.Volume{
		inject.Projection(c.tokenVolume(), path.Base(c.TokenPath), c.Audience, c.Expiration),
		{Name: configVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: c.Secret.Name}}},
	}
}

// A containerPatch is what a container needs added. The config of an OLM Subscription has the same members.
type containerPatch struct {
	Name    string               `json:"name,omitempty"`
	Env     []corev1.EnvVar      `json:"env"`
	Mounts  []corev1.VolumeMount `json:"volumeMounts"`
	Volumes []corev1.Volume      `json:"volumes,omitempty"`
}

func (c Credentials) containerPatch(container string) containerPatch {
	return containerPatch{
		Name: container,
		Env:  []corev1.EnvVar{{Name: "AWS_CONFIG_FILE", Value: path.Join(c.MountPath, c.Key)}, {Name: "AWS_SDK_LOAD_CONFIG", Value: "1"}},
		Mounts: []corev1.VolumeMount{
			{Name: c.tokenVolume(), MountPath: path.Dir(c.TokenPath), ReadOnly: true},
			{Name: configVolume, MountPath: c.MountPath, ReadOnly: true},
		},
	}
}

// patch returns a strategic merge patch for a workload with a pod template.
func (c Credentials) patch(containers []string) ([]byte, error) {
	var workload struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []containerPatch `json:"containers"`
					Volumes    []corev1.Volume  `json:"volumes"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}
	pod := &workload.Spec.Template.Spec
	for _, name := range containers {
		pod.Containers = append(pod.Containers, c.containerPatch(name))
	}
	pod.Volumes = c.volumes()
	return yaml.Marshal(workload)
}

// subscription returns a merge patch for an operator's Subscription.
func (c Credentials) subscription() ([]byte, error) {
	var subscription struct {
		Spec struct {
			Config containerPatch `json:"config"`
		} `json:"spec"`
	}
	subscription.Spec.Config = c.containerPatch("")
	subscription.Spec.Config.Volumes = c.volumes()
	return yaml.Marshal(subscription)
}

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

// tokenVolume has the name that is usual for its folder, so that it takes the
// place of one that the pod has, or keeps a webhook from adding a second.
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

// additions are a container's. They have the same names in a Subscription.
type additions struct {
	Name    string               `json:"name,omitempty"`
	Env     []corev1.EnvVar      `json:"env"`
	Mounts  []corev1.VolumeMount `json:"volumeMounts"`
	Volumes []corev1.Volume      `json:"volumes,omitempty"`
}

func (c Credentials) additions(container string) additions {
	return additions{
		Name: container,
		Env:  []corev1.EnvVar{{Name: "AWS_CONFIG_FILE", Value: path.Join(c.MountPath, c.Key)}, {Name: "AWS_SDK_LOAD_CONFIG", Value: "1"}},
		Mounts: []corev1.VolumeMount{
			{Name: c.tokenVolume(), MountPath: path.Dir(c.TokenPath), ReadOnly: true},
			{Name: configVolume, MountPath: c.MountPath, ReadOnly: true},
		},
	}
}

// patch is a strategic merge patch of a workload with a pod template.
func (c Credentials) patch(containers []string) ([]byte, error) {
	var workload struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []additions     `json:"containers"`
					Volumes    []corev1.Volume `json:"volumes"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}
	pod := &workload.Spec.Template.Spec
	for _, name := range containers {
		pod.Containers = append(pod.Containers, c.additions(name))
	}
	pod.Volumes = c.volumes()
	return yaml.Marshal(workload)
}

// subscription is a merge patch of an operator's Subscription.
func (c Credentials) subscription() ([]byte, error) {
	var subscription struct {
		Spec struct {
			Config additions `json:"config"`
		} `json:"spec"`
	}
	subscription.Spec.Config = c.additions("")
	subscription.Spec.Config.Volumes = c.volumes()
	return yaml.Marshal(subscription)
}

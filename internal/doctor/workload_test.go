package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/pod/inject"
)

func TestRelativeTokenPathStartsAtTheWorkingDirectory(t *testing.T) {
	for workingDir, want := range map[string]Status{"/app": Pass, "/other": Fail, "": Warn} {
		c := &checker{}
		c.workload = c.inspectPod(t.Context(), &corev1.Pod{Spec: corev1.PodSpec{
			Volumes: []corev1.Volume{inject.Projection("aws", "token", "sts.amazonaws.com", 3600)},
			Containers: []corev1.Container{{
				WorkingDir:   workingDir,
				Env:          []corev1.EnvVar{{Name: tokenVariable, Value: "aws/token"}},
				VolumeMounts: []corev1.VolumeMount{{Name: "aws", MountPath: "/app/aws"}},
			}},
		}})
		if got := c.checkTokenFile(t.Context()); got.Status != want {
			t.Errorf("in %q: got %+v", workingDir, got)
		}
	}
}

package doctor

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/pod/inject"
)

func TestProfileThatTheGoSDKRefuses(t *testing.T) {
	const sound = "[default]\nrole_arn = arn:aws:iam::111122223333:role/r\nweb_identity_token_file = /token\n"
	for key, want := range map[string]Status{"region": Pass, "source_profile": Fail, "credential_source": Fail, "credential_process": Fail} {
		got := followProfiles(parseINI([]byte(sound+key+" = x\n")), "default", strings.Clone).verdict
		if got.Status != want || want == Fail && !strings.Contains(got.Detail, key) {
			t.Errorf("with %s: got %+v", key, got)
		}
	}
}

func TestRelativeTokenPathStartsAtTheWorkingFolder(t *testing.T) {
	for workingDir, want := range map[string]Status{"/app": Pass, "/other": Fail, "": Warn} {
		e := &exam{}
		e.workload = e.examine(t.Context(), &corev1.Pod{Spec: corev1.PodSpec{
			Volumes: []corev1.Volume{inject.Projection("aws", "token", "sts.amazonaws.com", 3600)},
			Containers: []corev1.Container{{
				WorkingDir: workingDir, Env: []corev1.EnvVar{{Name: tokenVariable, Value: "aws/token"}},
				VolumeMounts: []corev1.VolumeMount{{Name: "aws", MountPath: "/app/aws"}},
			}},
		}})
		if got := e.checkTokenFile(t.Context()); got.Status != want {
			t.Errorf("in %q: got %+v", workingDir, got)
		}
	}
}

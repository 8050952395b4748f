package migrate

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/kube/distro"
)

func TestEveryInstallerKeepsEveryIssuerAndAudience(t *testing.T) {
	for _, installer := range slices.DeleteFunc(distro.Installers(), func(n distro.Name) bool { return n == distro.Managed || n == distro.OpenShift }) {
		for _, issuers := range [][]string{{old}, {old, ours}, {ours, old}, {ours, old, "https://[fd00::1]:6443"}} {
			change := must(target{installer: installer, ours: ours}.change(Flags{issuers, []string{"first-audience", "second-audience"}}))
			var all string
			for _, edit := range change.Edits {
				// A repeated key, which a map of flags would lose, is an error here.
				if err := yaml.Unmarshal([]byte(edit.Content), new(any)); err != nil {
					t.Errorf("%s: %v in\n%s", installer, err, edit.Content)
				}
				all += edit.Content
			}
			for _, value := range append(issuers, change.Audiences...) {
				if strings.Count(all, value) != 1 || strings.Contains(all, "key-file") {
					t.Errorf("%s: want %s once, and no key file, in\n%s", installer, value, all)
				}
			}
			// With a patch, the order is that of its paths.
			if len(issuers) > 1 && !strings.Contains(all, "op: add") && strings.Index(all, issuers[0]) > strings.Index(all, issuers[1]) {
				t.Errorf("%s: want %s first in\n%s", installer, issuers[0], all)
			}
		}
	}
}

func TestANewClusterNeedsNoPatch(t *testing.T) {
	for installer := range writers {
		g := must(Migration{Options: Options{Issuer: ours, Installer: installer}}.Next(t.Context()))
		content := g.Change.Edits[0].Content
		if len(g.Change.Edits) != 1 || strings.Count(content, ours) != 1 || strings.Contains(content, "op: add") || yaml.Unmarshal([]byte(content), new(any)) != nil {
			t.Errorf("%s: got %+v", installer, g.Change.Edits)
		}
	}
}

func TestOlderKubeadmGetsAMap(t *testing.T) {
	for version, want := range map[string]string{"v1.30.9": "    service-account-issuer: ", "v1.31.0": "    - name: service-account-issuer\n"} {
		e := look(untouched).but(func(e *evidence) { e.Installer = distro.Kubeadm })
		if got := must(e.guide(distro.Signs{Version: version}, "")).Change.Edits[0].Content; !strings.Contains(got, want) {
			t.Errorf("%s: got\n%s", version, got)
		}
	}
}

// kubeadm 1.37 has no v1beta3, whose extraArgs are a map.
func TestNewerKindGetsAList(t *testing.T) {
	for version, want := range map[string]string{"v1.34.3": "    service-account-issuer: ", "v1.37.0": "    - name: service-account-issuer\n"} {
		e := look(untouched).but(func(e *evidence) { e.Installer = distro.Kind })
		if got := must(e.guide(distro.Signs{Version: version}, "")).Change.Edits[0].Content; !strings.Contains(got, want) {
			t.Errorf("%s: got\n%s", version, got)
		}
	}
}

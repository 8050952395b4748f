//go:build long

package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// runBuildTool runs a script with the test's own environment, because build tools need this machine's caches.
func runBuildTool(t *testing.T, script string, args ...string) string {
	t.Helper()
	result := lab.Run(os.Environ(), "bash", append([]string{"-e", "-o", "pipefail", "-c", script, "tool"}, args...)...)
	return strings.TrimSpace(outcome{result, t}.succeeds().Stdout)
}

// copyOfSource copies the files that a commit would have to another folder, with other modification times.
func copyOfSource(t *testing.T) string {
	t.Helper()
	dir := theLab.Dir()
	runBuildTool(t, `cd ..; git ls-files -z --cached --others --exclude-standard | tar --null -T - -c | tar -x -m -C "$1"`, dir)
	return dir
}

func makeDist(t *testing.T, source, version string) string {
	t.Helper()
	dist := theLab.Dir()
	runBuildTool(t, `make -C "$1" dist VERSION="$2" SOURCE_DATE_EPOCH=1800000000 DIST="$3"`, source, version, dist)
	return dist
}

func TestRelease(t *testing.T) {
	needs(t, slices.Concat(lab.Programs, []string{lab.UserNamespaces, "helm", "umoci", "dpkg", "git", "make"})...)
	dist, source := makeDist(t, "..", "1.2.3"), copyOfSource(t)
	deb := filepath.Join(dist, "irsad_1.2.3_"+runtime.GOARCH+".deb")

	t.Run("is reproducible", func(t *testing.T) {
		runBuildTool(t, `cd "$1"; sha256sum --check --quiet SHA256SUMS`, dist)
		sums := func(dir string) string { return string(read(filepath.Join(dir, "SHA256SUMS"))) }
		equal(t, "checksums from another folder", sums(makeDist(t, source, "1.2.3")), sums(dist))
		contains(t, sums(dist), "_darwin_arm64\n", "_windows_amd64.exe\n", "_arm64.deb\n", ".aarch64.rpm\n", "_linux_arm64.cdx.json\n")
	})
	t.Run("is static", func(t *testing.T) {
		for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			file := must(elf.Open(filepath.Join(dist, "irsad_1.2.3_linux_"+arch)))
			equal(t, "machine", file.Machine, machine)
			equal(t, "libraries", must(file.ImportedLibraries()), nil)
			_ = file.Close()
		}
	})
	t.Run("has a chart", func(t *testing.T) {
		outcome{lab.Run(theLab.Env(), "helm", "template", "irsad",
			filepath.Join(dist, "irsad-1.2.3.tgz"), "--values", chart+"/ci/s3-values.yaml"), t}.
			succeeds(`image: "registry.example.com/irsad:1.2.3"`)
	})

	const dpkg = `mkdir -p "$1"/var/lib/dpkg; dpkg --root="$1" --log=/dev/null ` +
		`--force-not-root --force-script-chrootless --force-depends --force-bad-path "${@:2}"`
	t.Run("keeps config and state through an upgrade and a removal", func(t *testing.T) {
		root := theLab.Dir()
		runBuildTool(t, dpkg, root, "--install", deb)
		runBuildTool(t,
			`cd "$1"; test -s usr/share/man/man1/irsad-render-jwks.1.gz
test -s usr/share/bash-completion/completions/irsad -a -s usr/lib/systemd/system/irsad.socket
echo "bucket: mine" >> etc/irsad/irsad.yaml; mkdir -p var/lib/irsad; echo kept > var/lib/irsad/ca.pem`, root)
		runBuildTool(t, dpkg, root, "--install", filepath.Join(makeDist(t, "..", "1.3.0"), "irsad_1.3.0_"+runtime.GOARCH+".deb"))
		contains(t, runBuildTool(t, `"$1"/usr/bin/irsad version`, root), "1.3.0")
		runBuildTool(t, dpkg, root, "--remove", "irsad")
		contains(t, runBuildTool(t, `cd "$1"; test ! -e usr/bin/irsad; cat etc/irsad/irsad.yaml var/lib/irsad/ca.pem`, root),
			"bucket: mine", "kept")
	})

	for name, obtain := range map[string]func(t *testing.T, dir string) string{
		"the deb": func(t *testing.T, dir string) string {
			t.Helper()
			runBuildTool(t, dpkg, dir, "--install", deb)
			return dir + "/usr/bin/irsad"
		},
		"the image": func(t *testing.T, dir string) string {
			t.Helper()
			return unpackImage(t, dist, dir)
		},
		"go install": func(t *testing.T, dir string) string {
			t.Helper()
			runBuildTool(t, `cd "$1"; GOBIN="$2" go install ./cmd/irsad`, source, dir)
			return dir + "/irsad"
		},
	} {
		t.Run("does the main job from "+name, func(t *testing.T) {
			s := newScenario(t).inBucket().with("--issuer-ca", theLab.CA.File)
			s.program = obtain(t, theLab.Dir())
			cluster, apiProxy := s.ownCluster(theLab.NewRSAKey())
			s.irsad("apply").succeeds()
			s.checkWholeSetup(cluster, apiProxy, theLab.CA.File)
		})
	}
}

// unpackImage unpacks the image for this machine's platform, which umoci cannot choose by itself, and returns the binary's path.
func unpackImage(t *testing.T, dist, dir string) string {
	t.Helper()
	type index struct {
		Manifests []struct {
			Digest   string
			Size     int
			Platform struct{ Architecture string }
		}
	}
	top := decode[index](t, runBuildTool(t, `tar -x -C "$2" -f "$1"/irsad_1.2.3_image.oci.tar; cat "$2"/index.json`, dist, dir))
	var architectures []string
	for _, image := range decode[index](t, runBuildTool(t, `cat "$1/blobs/${2/://}"`, dir, top.Manifests[0].Digest)).Manifests {
		architectures = append(architectures, image.Platform.Architecture)
		if image.Platform.Architecture == runtime.GOARCH {
			replaceFile(t, dir+"/index.json",
				fmt.Appendf(nil, `{"schemaVersion":2,"manifests":[{"mediaType":"application/vnd.oci.image.manifest.v1+json",
"digest":%q,"size":%d,"annotations":{"org.opencontainers.image.ref.name":"here"}}]}`, image.Digest, image.Size))
		}
	}
	equal(t, "architectures", architectures, []string{"amd64", "arm64"})
	contains(t, runBuildTool(t,
		`umoci unpack --rootless --image "$1:here" "$1/bundle"; cat "$1"/blobs/sha256/* | grep -a -o '"User":"[0-9:]*"'`,
		dir), `"User":"65532:65532"`)
	return dir + "/bundle/rootfs/irsad"
}

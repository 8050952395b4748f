//go:build node && linux

package node

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	debianRelease = "bookworm"
	// kubernetesVersion is also in guest/root/kubeadm/cluster.yaml.
	kubernetesVersion = "v1.34.3"
	// overlay holds the files that are laid over Debian's.
	overlay = "guest"
)

var debianPackages = []string{
	"systemd", "systemd-sysv", "dbus", "udev", "kmod", "linux-image-cloud-amd64", "openssh-server", "sudo", "procps", "iproute2", "iptables",
	"conntrack", "ca-certificates", "containerd", "runc", "containernetworking-plugins", "dnsmasq-base", "busybox-static",
}

// These programs are copied from this machine's PATH.
var (
	nodePrograms         = []string{"kubelet", "kubeadm", "kube-proxy", "etcd"}
	controlPlanePrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
)

// controlPlaneEnv trades memory for time, because collecting garbage is slow under emulation.
var controlPlaneEnv = []string{"GOGC=300"}

// buildDisk returns a folder with the files disk, kernel and initrd.
func buildDisk() string {
	debian := cached("debian", fmt.Sprint(debianRelease, debianPackages), func(folder string) {
		log.Print("Installing Debian for the guest.")
		runOnHost("debootstrap", "--variant=minbase", "--include="+strings.Join(debianPackages, ","), debianRelease, folder)
	})
	return cached("guest", debian+diskRecipe(), func(folder string) {
		log.Print("Building the guest's disk.")
		root := filepath.Join(folder, "root")
		defer os.RemoveAll(root)
		runOnHost("cp", "--archive", debian, root)
		addNodeFiles(root)
		runOnHost("cp", filepath.Join(root, "vmlinuz"), filepath.Join(folder, "kernel"))
		runOnHost("cp", filepath.Join(root, "initrd.img"), filepath.Join(folder, "initrd"))
		runOnHost("mkfs.ext4", "-q", "-d", root, filepath.Join(folder, "disk"), "8G")
	})
}

// diskRecipe changes whenever the disk or its snapshot must be built again. It has the month, because kubeadm's certificates expire.
func diskRecipe() string {
	recipe := fmt.Sprintln(time.Now().Format("2006-01"), qemuMachine, setUpCluster, controlPlaneEnv)
	for _, program := range slices.Concat(nodePrograms, controlPlanePrograms, []string{"qemu-system-x86_64"}) {
		recipe += fmt.Sprintln(program, must(os.Stat(lookPath(program))).Size())
	}
	check(filepath.WalkDir(overlay, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			recipe += fmt.Sprintln(path, string(must(os.ReadFile(path)))) //nolint:gosec // The overlay is part of the checkout.
		}
		return err
	}))
	return recipe
}

func addNodeFiles(root string) {
	runOnHost("cp", "--recursive", "--remove-destination", overlay+"/.", root)
	runOnHost("chroot", root, "passwd", "--delete", "root")
	runOnHost("rm", "--recursive", filepath.Join(root, "var/cache/apt/archives"))
	for _, program := range nodePrograms {
		runOnHost("cp", lookPath(program), filepath.Join(root, "usr/local/bin"))
	}

	images := filepath.Join(root, "root/images")
	check(os.Mkdir(images, 0o700))
	// The control plane's programs use no library, but name the loader.
	loader := imageFile{"lib64/ld-linux-x86-64.so.2", filepath.Join(root, "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2")}
	for _, program := range controlPlanePrograms {
		files := []imageFile{{"bin/" + program, lookPath(program)}, loader}
		writeImage(filepath.Join(images, program), image{name: program + ":" + kubernetesVersion, files: files, env: controlPlaneEnv})
	}
	writeImage(filepath.Join(images, "pause"), image{
		name:    "pause:lab",
		files:   []imageFile{{"busybox", filepath.Join(root, "bin/busybox")}},
		command: []string{"/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 1000d & wait"},
	})
}

// cached returns the folder that build has filled for a recipe. It keeps only the latest folder of each name.
func cached(name, recipe string, build func(folder string)) string {
	cache := filepath.Join(must(os.UserCacheDir()), "irsad", "node")
	digest := sha256.Sum256([]byte(recipe))
	folder := filepath.Join(cache, fmt.Sprintf("%s-%x", name, digest[:8]))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	for _, outdated := range must(filepath.Glob(filepath.Join(cache, name+"-*"))) {
		// An interrupted debootstrap may have left /proc mounted there.
		runOnHost("rm", "--recursive", "--one-file-system", outdated)
	}
	unfinished := filepath.Join(cache, name+"-unfinished")
	check(os.MkdirAll(unfinished, 0o755)) //nolint:gosec // It becomes the guest's root folder.
	build(unfinished)
	check(os.Rename(unfinished, folder))
	return folder
}

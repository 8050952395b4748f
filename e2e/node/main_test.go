//go:build node && linux

// Package node tests the release's package, image and chart on a real node: a Debian guest under QEMU, with systemd, containerd,
// the kubelet and a control plane from kubeadm. The tests run the manual's own commands, and AWS is that of package lab.
//
// Start at TestMain. disk_test.go builds the guest's disk, guest_test.go runs it, and node_test.go has what the tests use.
package node

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// The tests install version, and upgrade to nextVersion.
const (
	version     = "1.0.0"
	nextVersion = "1.0.1"
)

// These variables pass two folders to the run in the network namespace.
const (
	guestFolderEnv   = "NODE_GUEST"
	releaseFolderEnv = "NODE_RELEASE"
)

var (
	theLab *lab.Lab
	// guestFolder caches the guest's disk, kernel and snapshot.
	guestFolder = os.Getenv(guestFolderEnv)
	// releaseFolder has the files of `make dist`, and the workload's image.
	releaseFolder = os.Getenv(releaseFolderEnv)
)

// TestMain runs twice. The first run builds what needs the network, and starts the second where there is only loopback.
func TestMain(m *testing.M) {
	log.SetFlags(log.Ltime)
	if guestFolder == "" {
		os.Exit(buildAndRunIsolated())
	}
	lab.SetUpLoopback(guestIP)
	theLab = lab.New()
	defer theLab.Close()
	m.Run()
}

func buildAndRunIsolated() int {
	if missing := missingPrerequisites(); len(missing) > 0 {
		log.Print("These tests need what this machine lacks: ", strings.Join(missing, ", "))
		return 1
	}
	scratch := must(os.MkdirTemp("", "irsad-node-"))
	defer os.RemoveAll(scratch)
	guest := buildDisk()
	buildRelease(scratch)
	buildECRPlugin(scratch)

	tests := lab.CommandInNetworkNamespace(context.Background(), must(os.Executable()), os.Args[1:]...)
	tests.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + scratch, guestFolderEnv + "=" + guest, releaseFolderEnv + "=" + scratch}
	tests.Stdout = os.Stdout
	tests.Stderr = os.Stderr
	if err := tests.Run(); err != nil {
		log.Print(err)
		return 1
	}
	return 0
}

func missingPrerequisites() []string {
	missing := lab.Missing("qemu-system-x86_64", "qemu-img", "debootstrap", "mkfs.ext4", "moto_server", "helm", "script", lab.UserNamespaces)
	missing = append(missing, lab.Missing(nodePrograms...)...)
	missing = append(missing, lab.Missing(controlPlanePrograms...)...)
	missing = append(missing, lab.Missing("kubectl")...)
	if runtime.GOARCH != "amd64" {
		missing = append(missing, "an amd64 processor, as the guest gets this machine's programs")
	}
	if os.Geteuid() != 0 {
		missing = append(missing, "root, for debootstrap")
	}
	return missing
}

func buildRelease(folder string) {
	log.Print("Building two releases and the workload.")
	for _, each := range []string{version, nextVersion} {
		runOnHost("make", "-C", "../..", "dist", "PLATFORM=linux/amd64", "VERSION="+each, "DIST="+folder)
	}
	check(os.Symlink("irsad_"+version+"_linux_amd64", filepath.Join(folder, "irsad")))

	workload := filepath.Join(folder, "workload")
	runOnHost("env", "CGO_ENABLED=0", "go", "build", "-ldflags=-s -w", "-o", workload, "./workload")
	writeImage(workload+".tar", image{name: "workload:lab", files: []imageFile{{"workload", workload}}, command: []string{"/workload"}})
}

// runOnHost is for the first run only, as it passes on this process's whole environment.
func runOnHost(name string, args ...string) {
	if result := lab.Run(os.Environ(), name, args...); result.Code != 0 {
		panic(fmt.Sprintf("%s %q: %s", name, args, result))
	}
}

func lookPath(program string) string { return must(exec.LookPath(program)) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

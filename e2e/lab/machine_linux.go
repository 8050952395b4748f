package lab

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Unprivileged is the user that programs on a Machine run as.
const Unprivileged = 65532

const capDACReadSearch = 2

// A Machine is a chroot in a user namespace, which stands for a node or a container. In it, irsad finds its files at their real paths.
type Machine struct {
	Root string
	// ReadsAnything gives programs CAP_DAC_READ_SEARCH, as an ambient capability.
	ReadsAnything bool
	// Socket, if set, is passed as systemd passes one.
	Socket *os.File

	lab *Lab
}

// NewMachine returns a machine whose only file is the lab's public CA.
func (l *Lab) NewMachine() *Machine {
	m := &Machine{Root: l.Dir(), lab: l}
	check(os.Chmod(m.Root, 0o755)) //nolint:gosec // It is a root folder.
	m.Put(l.CA.File, must(os.ReadFile(l.CA.File)), 0o644)
	return m
}

// Put writes a file, atomically. Mode 0 stands for one that only root can read.
func (m *Machine) Put(path string, content []byte, mode fs.FileMode) {
	m.Mkdir(filepath.Dir(path), 0o755)
	draft := m.lab.File("draft", content)
	check(os.Chmod(draft, mode))
	check(os.Rename(draft, filepath.Join(m.Root, path)))
}

// Install puts a program at path.
func (m *Machine) Install(path, program string) {
	m.Mkdir(filepath.Dir(path), 0o755)
	check(os.Link(program, filepath.Join(m.Root, path)))
}

// Mkdir makes a folder, whatever the umask.
func (m *Machine) Mkdir(path string, mode fs.FileMode) {
	if _, err := os.Stat(filepath.Join(m.Root, path)); err != nil {
		m.Mkdir(filepath.Dir(path), 0o755)
		check(os.Mkdir(filepath.Join(m.Root, path), mode))
		check(os.Chmod(filepath.Join(m.Root, path), mode))
	}
}

// Start runs a program as process 1 of the machine. The program shares the test's network.
func (m *Machine) Start(env []string, commandLine ...string) *Process {
	cmd := exec.CommandContext(context.Background(), commandLine[0], commandLine[1:]...)
	cmd.Env = env
	cmd.Dir = "/"
	cmd.SysProcAttr = isolated(m.Root)
	if m.ReadsAnything {
		cmd.SysProcAttr.AmbientCaps = []uintptr{capDACReadSearch}
	}
	if m.Socket != nil {
		cmd.Env = append(cmd.Env, "LISTEN_PID=1", "LISTEN_FDS=1")
		cmd.ExtraFiles = []*os.File{m.Socket}
	}
	return m.lab.start(cmd)
}

func isolated(root string) *syscall.SysProcAttr {
	// A user other than root, or the root of CommandInNetworkNamespace, can only lend the program its own ID.
	isRoot := os.Geteuid() == 0 && strings.TrimSpace(string(must(os.ReadFile("/proc/self/setgroups")))) == "allow"
	mappings := func(own int) []syscall.SysProcIDMap {
		if !isRoot {
			return []syscall.SysProcIDMap{{ContainerID: Unprivileged, HostID: own, Size: 1}}
		}
		return []syscall.SysProcIDMap{{ContainerID: 0, HostID: own, Size: 1}, {ContainerID: Unprivileged, HostID: Unprivileged, Size: 1}}
	}
	attributes := dieWithParent()
	attributes.Chroot = root
	attributes.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID
	attributes.UidMappings = mappings(os.Geteuid())
	attributes.GidMappings = mappings(os.Getegid())
	attributes.GidMappingsEnableSetgroups = isRoot
	attributes.Credential = &syscall.Credential{Uid: Unprivileged, Gid: Unprivileged, NoSetGroups: !isRoot}
	return attributes
}

func hasUserNamespaces() bool {
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", ":")
	cmd.SysProcAttr = isolated("/")
	return cmd.Run() == nil
}

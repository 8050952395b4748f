package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// CommandInNetworkNamespace returns a command whose only network is a loopback interface of its own.
func CommandInNetworkNamespace(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = dieWithParent()
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	return cmd
}

// SetUpLoopback brings up the loopback interface of a new network namespace, and gives it further addresses.
func SetUpLoopback(addresses ...string) {
	socket := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	defer unix.Close(socket)
	loopback := must(unix.NewIfreq("lo"))
	check(unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, loopback))
	if loopback.Uint16()&unix.IFF_UP != 0 {
		panic("this is not a new network namespace")
	}
	loopback.SetUint16(unix.IFF_UP)
	check(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	for i, address := range addresses {
		alias := must(unix.NewIfreq(fmt.Sprint("lo:", i)))
		check(alias.SetInet4Addr(netip.MustParseAddr(address).AsSlice()))
		check(unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias))
	}
}

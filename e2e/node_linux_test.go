package e2e

import (
	"crypto/rand"
	"net"
	"regexp"
	"strings"
	"sync"

	"github.com/irsad/irsad/e2e/lab"
)

// A node is a machine with the package's files, on which a test plays systemd.
type node struct {
	*lab.Machine
	scene *scene

	mu       sync.Mutex
	notified []string
}

const (
	k3sKey        = "/var/lib/rancher/k3s/server/tls/service.key"
	k3sKubeconfig = "/etc/rancher/k3s/k3s.yaml"
	nodeConfig    = "/etc/irsad/irsad.yaml"
	rootOnly      = 0
)

var onNode = append([]string{lab.Machines}, kubernetes...)

// newNode adds settings to the packaged config file.
func (s *scene) newNode(settings string) *node {
	n := &node{Machine: theLab.NewMachine(), scene: s}
	n.Install("/usr/bin/irsad", binary)
	n.Put("/etc/irsad/environment", []byte(deployed("package/environment")), rootOnly)
	n.Put("/etc/irsad/aws-credentials", lab.CredentialsFile(lab.SecretKey), rootOnly)
	n.configure(settings)
	return n
}

func (n *node) configure(settings string) {
	n.Put(nodeConfig, []byte(deployed("package/irsad.yaml")+settings), 0o644)
}

func (n *node) installK3s(key *lab.SigningKey, door *lab.Door) {
	n.Put(k3sKubeconfig, read(door.Kubeconfig), rootOnly)
	n.Put(k3sKey, key.PrivatePEM, rootOnly)
}

// listen plays irsad.socket, and returns the address.
func (n *node) listen() string {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	n.Socket = must(listener.File())
	n.scene.Cleanup(func() { _ = n.Socket.Close() })
	return listener.Addr().String()
}

func directive(unit, name string) (values []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+name+`=(.*)$`).FindAllStringSubmatch(unit, -1) {
		values = append(values, match[1])
	}
	return values
}

var assignment = regexp.MustCompile(`(?m)^\w+=.*$`)

// start runs a unit's own command line, with its variables and its capability.
func (n *node) start(unit string) daemon {
	stateDir := "/var/lib/" + directive(unit, "StateDirectory")[0]
	n.Mkdir(stateDir, 0o777)
	n.ReadsAnything = strings.Join(directive(unit, "AmbientCapabilities"), " ") == "CAP_DAC_READ_SEARCH"

	env := append(n.scene.AnonymousEnv(), "STATE_DIRECTORY="+stateDir, "NOTIFY_SOCKET="+n.receiveNotifications())
	env = append(env, directive(unit, "Environment")...)
	if file := strings.TrimPrefix(directive(unit, "EnvironmentFile")[0], "-"); file == "/etc/irsad/environment" {
		env = append(env, assignment.FindAllString(deployed("package/environment"), -1)...)
	}
	if directive(unit, "WatchdogSec") != nil {
		env = append(env, "WATCHDOG_USEC=300000")
	}
	process := n.Start(env, strings.Fields(directive(unit, "ExecStart")[0])...)
	n.scene.Cleanup(process.Kill)
	return daemon{Process: process, t: n.scene.T}
}

func (n *node) receiveNotifications() string {
	address := &net.UnixAddr{Net: "unixgram", Name: "@irsad-test-" + rand.Text()}
	socket := must(net.ListenUnixgram(address.Net, address))
	n.scene.Cleanup(func() { _ = socket.Close() })
	n.mu.Lock()
	n.notified = nil
	n.mu.Unlock()
	go func() {
		for buffer := make([]byte, 4096); ; {
			length, err := socket.Read(buffer)
			if err != nil {
				return
			}
			n.mu.Lock()
			n.notified = append(n.notified, string(buffer[:length]))
			n.mu.Unlock()
		}
	}()
	return address.Name
}

func (n *node) notifications() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Join(n.notified, "\n") + "\n"
}

func (n *node) awaitNotified(d daemon, text string) {
	n.scene.Helper()
	if !lab.Eventually(func() bool { return strings.Contains(n.notifications(), text) }) {
		n.scene.Fatalf("systemd was never told %q, only:\n%s\nThe log:\n%s", text, n.notifications(), d.Output())
	}
}

package e2e

import (
	"crypto/rand"
	"net"
	"regexp"
	"strings"
	"sync"

	"github.com/irsad/irsad/e2e/lab"
)

// A node is a machine with the package's files, on which a test acts as systemd.
type node struct {
	*lab.Machine
	scenario *scenario

	mu       sync.Mutex
	notified []string
}

const (
	k3sKey        = "/var/lib/rancher/k3s/server/tls/service.key"
	k3sKubeconfig = "/etc/rancher/k3s/k3s.yaml"
	nodeConfig    = "/etc/irsad/irsad.yaml"
	rootOnly      = 0
)

var forNodes = append([]string{lab.UserNamespaces}, kubernetes...)

// newNode returns a node whose config file is the packaged one, with settings appended.
func (s *scenario) newNode(settings string) *node {
	n := &node{Machine: theLab.NewMachine(), scenario: s}
	n.Install("/usr/bin/irsad", binary)
	n.Put("/etc/irsad/environment", []byte(deployFile("package/environment")), rootOnly)
	n.Put("/etc/irsad/aws-credentials", lab.CredentialsFile(lab.SecretKey), rootOnly)
	n.configure(settings)
	return n
}

func (n *node) configure(settings string) {
	n.Put(nodeConfig, []byte(deployFile("package/irsad.yaml")+settings), 0o644)
}

func (n *node) installK3s(key *lab.SigningKey, apiProxy *lab.APIProxy) {
	n.Put(k3sKubeconfig, read(apiProxy.Kubeconfig), rootOnly)
	n.Put(k3sKey, key.PrivatePEM, rootOnly)
}

// listen opens the socket as irsad.socket would, and returns its address.
func (n *node) listen() string {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	n.Socket = must(listener.File())
	n.scenario.Cleanup(func() { _ = n.Socket.Close() })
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

	env := append(n.scenario.AnonymousEnv(), "STATE_DIRECTORY="+stateDir, "NOTIFY_SOCKET="+n.receiveNotifications())
	env = append(env, directive(unit, "Environment")...)
	if file := strings.TrimPrefix(directive(unit, "EnvironmentFile")[0], "-"); file == "/etc/irsad/environment" {
		env = append(env, assignment.FindAllString(deployFile("package/environment"), -1)...)
	}
	if directive(unit, "WatchdogSec") != nil {
		env = append(env, "WATCHDOG_USEC=300000")
	}
	process := n.Start(env, strings.Fields(directive(unit, "ExecStart")[0])...)
	n.scenario.Cleanup(process.Kill)
	return daemon{Process: process, t: n.scenario.T}
}

func (n *node) receiveNotifications() string {
	address := &net.UnixAddr{Net: "unixgram", Name: "@irsad-test-" + rand.Text()}
	socket := must(net.ListenUnixgram(address.Net, address))
	n.scenario.Cleanup(func() { _ = socket.Close() })
	n.mu.Lock()
	n.notified = nil
	n.mu.Unlock()
	go func() {
		buffer := make([]byte, 4096)
		for {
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
	n.scenario.Helper()
	if !lab.Eventually(func() bool { return strings.Contains(n.notifications(), text) }) {
		n.scenario.Fatalf("systemd was never told %q, only:\n%s\nThe log:\n%s", text, n.notifications(), d.Output())
	}
}

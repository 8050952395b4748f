package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// A Pebble is Let's Encrypt's ACME server for tests. It resolves every name to 127.0.0.1.
type Pebble struct {
	*Process
	Directory string
	// RootFile holds the root of the certificates that Pebble issues. Pebble's own certificate is from the lab's CA.
	RootFile string
}

var pebble, pebbleDNS = tool("pebble"), tool("pebble-challtestsrv")

// tool builds a program of tools/go.mod into Go's cache, once, and gives its path.
func tool(name string) func() string {
	run := func(args ...string) string {
		result := Run(append(os.Environ(), "CGO_ENABLED=0"), "go", args...)
		if result.Code != 0 {
			panic(result.Stderr)
		}
		return strings.TrimSpace(result.Stdout)
	}
	return sync.OnceValue(func() string {
		return run("-C", filepath.Join(filepath.Dir(run("env", "GOMOD")), "tools"), "tool", "-n", name)
	})
}

// NewPebble starts a Pebble that connects to the loopback address port443 in place of port 443 of any name. It validates
// each order anew, and issues certificates that last for lifetime.
func (l *Lab) NewPebble(port443 string, lifetime time.Duration) *Pebble {
	dnsProgram, program := pebbleDNS(), pebble()
	dns, address, management := FreeAddress(), FreeAddress(), FreeAddress()
	resolver := l.Start(l.Env(), dnsProgram, "-dnsserver", dns, "-management", FreeAddress(),
		"-defaultIPv4=127.0.0.1", "-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01=", "-doh=")
	check(resolver.Await("its port", func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", dns)
		return err == nil && conn.Close() == nil
	}))

	_, port, _ := net.SplitHostPort(port443)
	certFile, keyFile := l.CA.IssueFiles("127.0.0.1")
	config := l.File("pebble.json", fmt.Appendf(nil, `{"pebble": {
		"listenAddress": %q, "managementListenAddress": %q, "certificate": %q, "privateKey": %q,
		"tlsPort": %s, "keyAlgorithm": "ecdsa", "profiles": {"default": {"validityPeriod": %d}}
	}}`, address, management, certFile, keyFile, port, int(lifetime.Seconds())))
	env := append(l.Env(), "PEBBLE_VA_NOSLEEP=1", "PEBBLE_AUTHZREUSE=0")

	p := &Pebble{Process: l.Start(env, program, "-config", config, "-dnsserver", dns), Directory: "https://" + address + "/dir"}
	client := l.CA.Client()
	root := "https://" + management + "/roots/0"
	p.awaitOK(client, p.Directory)
	p.awaitOK(client, root)
	p.RootFile = l.File("root.crt", []byte(Get(client, root).Body))
	return p
}

// Accounts returns the number of ACME accounts that were created.
func (p *Pebble) Accounts() int { return strings.Count(p.Output(), "accounts in memory") }

// Orders returns the number of orders that were placed.
func (p *Pebble) Orders() int { return strings.Count(p.Output(), "Added order") }

// Package serve has the HTTP plumbing that the daemon and the webhook share.
//
// Start with [Listen], which opens a port, and [LimitConnections], which keeps slow clients from filling it.
// [Health] answers the kubelet's probes and Prometheus's scrapes.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
)

// MaxHeaderBytes is the limit for http.Server. It is small because net/http allows 4 KiB more,
// and because tiny headers take twenty times their size in memory once they are parsed.
const MaxHeaderBytes = 4 << 10

// Listen opens a TCP port. Its errors name flag, the setting that address came from.
// If the port is privileged, the error reads "...; " + privilegedPortAdvice + " give irsad CAP_NET_BIND_SERVICE".
func Listen(ctx context.Context, flag, address, privilegedPortAdvice string) (net.Listener, error) {
	// The servers' timeouts already end dead connections, so TCP keep-alive would only cost four system calls per connection.
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("--%s: %w; %s give irsad CAP_NET_BIND_SERVICE", flag, err, privilegedPortAdvice)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w; choose a free address of this machine", flag, err)
	}
	return listener, nil
}

package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/irsad/irsad/internal/reconcile"
)

// A front is what answers on the public port. After a reload it goes on with the
// old settings' documents until the new ones' are ready, so no request is refused.
type front struct {
	current, previous atomic.Pointer[reconcile.Server]
}

func (f *front) use(server *reconcile.Server) {
	f.previous.Store(f.active())
	f.current.Store(server)
}

// active is nil unless the daemon serves.
func (f *front) active() *reconcile.Server {
	current, previous := f.current.Load(), f.previous.Load()
	if previous != nil && !current.IsReady() {
		return previous
	}
	return current
}

func (f *front) getCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if server := f.active(); server != nil {
		return server.Certificate.GetCertificate(hello)
	}
	return nil, errors.New("no certificate yet")
}

// ServeHTTP comes after a handshake, so there is a server.
func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.active().Handler.ServeHTTP(w, r) }

// listen returns passed if there is one, and nil for an empty address.
func (d *daemon) listen(ctx context.Context, flag, address string, passed net.Listener) (listener net.Listener, err error) {
	if address == "" {
		return nil, nil
	}
	if listener = passed; listener == nil {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("--%s: %w; under systemd, enable irsad.socket, and otherwise give irsad CAP_NET_BIND_SERVICE", flag, err)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w; choose a free address of this machine", flag, err)
	}
	d.log.Info("listening", "for", flag, "address", listener.Addr().String())
	return listener, nil
}

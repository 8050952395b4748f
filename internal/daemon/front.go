package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/serve"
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
		listener, err = serve.Listen(ctx, flag, address, "under systemd, enable irsad.socket, and otherwise")
	}
	if err != nil {
		return nil, err
	}
	d.log.Info("listening", "for", flag, "address", listener.Addr().String())
	return listener, nil
}

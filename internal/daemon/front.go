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
	"github.com/irsad/irsad/internal/tls/acme"
)

// A front is what answers on the public port. After a reload it goes on with the
// old settings' documents until the new ones' are ready, so no request is refused.
type front struct {
	current, previous atomic.Pointer[reconcile.Server]
	// members is nil unless a fleet is served.
	members *memberFront
}

func (f *front) use(server *reconcile.Server) {
	// A reload must not lose the certificate to a store that is down.
	if certificate := f.certificate(); certificate != nil && server.ACME != nil {
		server.Certificate.Use(certificate)
	}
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

// certificate is nil until there is one.
func (f *front) certificate() *tls.Certificate {
	if server := f.active(); server != nil {
		return server.Certificate.Current()
	}
	return nil
}

func (f *front) getCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if server := f.current.Load(); server != nil && server.ACME != nil && acme.IsValidation(hello) {
		return server.ACME.Answer(hello.ServerName)
	}
	if certificate := f.certificate(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("no certificate yet")
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f.members != nil {
		f.members.ServeHTTP(w, r)
		return
	}
	if server := f.active(); server != nil {
		server.Handler.ServeHTTP(w, r)
		return
	}
	// With plain HTTP, no failed handshake keeps a request from coming this early.
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, "no keys yet", http.StatusServiceUnavailable)
}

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

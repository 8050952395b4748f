package https

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	// STS waits five seconds, so a slower client is not STS.
	requestTimeout  = 10 * time.Second
	idleTimeout     = time.Minute
	shutdownTimeout = 5 * time.Second
	maxHeaderBytes  = 16 << 10
)

// Serve answers on listener until ctx ends, then lets requests in flight finish.
// Failed handshakes, which any public port has all day, are logged at debug level.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler,
	getCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error), log *slog.Logger,
) error {
	server := &http.Server{
		Handler: handler,
		// AWS falls back to thumbprints for a host that insists on TLS 1.3.
		TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: getCertificate},
		ReadHeaderTimeout: requestTimeout / 2,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

package serve

import (
	"errors"
	"net"
)

// LimitConnections returns a listener that keeps at most maxOpen connections open.
// To accept one more, it closes the oldest connection of the client that has the most.
func LimitConnections(listener net.Listener, maxOpen int) net.Listener {
	return &limitedListener{Listener: listener, limiter: EvictingLimiter{Capacity: maxOpen}}
}

type limitedListener struct {
	net.Listener
	limiter EvictingLimiter
}

func (l *limitedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	reservation := l.limiter.Reserve(conn.RemoteAddr().String(), func() { _ = conn.Close() })
	reservation.Grow(1)
	return &limitedConn{Conn: conn, reservation: reservation}, nil
}

type limitedConn struct {
	net.Conn
	reservation *Reservation
}

func (c *limitedConn) Close() error {
	c.reservation.Release()
	return c.Conn.Close()
}

// CloseWrite lets net/http half-close the connection after it has refused a request.
// Without that, the unread request causes a TCP reset, which may reach the client before the response does.
func (c *limitedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

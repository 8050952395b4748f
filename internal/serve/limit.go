package serve

import (
	"errors"
	"net"
)

// Limit keeps at most that many connections open, as a [Room] does.
func Limit(listener net.Listener, connections int) net.Listener {
	return &limitedListener{Listener: listener, room: Room{Capacity: connections}}
}

type limitedListener struct {
	net.Listener
	room Room
}

func (l *limitedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	guest := l.room.Enter(conn.RemoteAddr().String(), func() { _ = conn.Close() })
	guest.Take(1)
	return &limitedConn{conn, guest}, nil
}

type limitedConn struct {
	net.Conn
	guest *Guest
}

func (c *limitedConn) Close() error {
	c.guest.Leave()
	return c.Conn.Close()
}

// CloseWrite is how net/http has a refusal arrive before the reset that an unread request causes.
func (c *limitedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

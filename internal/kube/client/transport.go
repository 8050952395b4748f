package client

import (
	"context"
	"net/http"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (c *Client) noteServerTime(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			c.serverTime.Store(date.Unix())
		}
		return response, nil
	})
}

type lastOnConnection struct{}

// WithConnectionClose makes each request the last on its connection. A load
// balancer chooses a replica for a connection, so a kept one would only ever show one.
func WithConnectionClose(ctx context.Context) context.Context {
	return context.WithValue(ctx, lastOnConnection{}, true)
}

func renewConnections(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Context().Value(lastOnConnection{}) != nil {
			request = request.Clone(request.Context())
			request.Close = true
		}
		return next.RoundTrip(request)
	})
}

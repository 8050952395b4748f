package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// An APIProxy is one test's own reverse proxy to an API server. It counts writes, and can simulate outages.
type APIProxy struct {
	URL, Kubeconfig string
	// Writes counts the requests that change the cluster, apart from Events. Tokens and dry runs are not stored, and do not count.
	Writes, Events atomic.Int32
	// Down makes the proxy drop each request, and Hangs makes it never answer.
	Down, Hangs atomic.Bool
	// StallsWatches lets new watches begin, and then delivers nothing on them.
	StallsWatches atomic.Bool
	// Barrier holds back that many requests until the last of them has arrived.
	Barrier atomic.Int32
	// EventsToRefuse is the number of Events that the proxy will still refuse.
	EventsToRefuse atomic.Int32
	// JWKS, if set, is served in place of the API server's own JWKS.
	JWKS   atomic.Pointer[string]
	Faults atomic.Pointer[FaultInjector]
}

// NewProxy starts a proxy to the server. Like Rancher's proxy, it also answers below the path /k8s/clusters/c1.
func (c *Cluster) NewProxy() *APIProxy {
	apiProxy := &APIProxy{}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.URL)))
	proxy.Transport = c.transport
	proxy.ErrorLog = silentLog
	apiProxy.URL = "https://" + c.lab.Serve(new(c.lab.CA.Issue("127.0.0.1")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.TrimPrefix(r.URL.Path, "/k8s/clusters/c1")
		if apiProxy.Barrier.Add(-1) > 0 {
			Eventually(func() bool { return apiProxy.Barrier.Load() <= 0 })
		}
		jwks := apiProxy.JWKS.Load()
		switch {
		case apiProxy.Down.Load():
			panic(http.ErrAbortHandler)
		case apiProxy.Hangs.Load():
			<-r.Context().Done()
			return
		case apiProxy.StallsWatches.Load() && r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		case jwks != nil && r.URL.Path == "/openid/v1/jwks":
			fmt.Fprint(w, *jwks)
			return
		case strings.HasSuffix(r.URL.Path, "/events"):
			apiProxy.Events.Add(1)
			if apiProxy.EventsToRefuse.Add(-1) >= 0 {
				w.WriteHeader(http.StatusForbidden)
				return
			}
		case r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/token") && !r.URL.Query().Has("dryRun"):
			apiProxy.Writes.Add(1)
		}
		refuse := func(fault Fault) {
			w.WriteHeader(map[Fault]int{ServerError: 500, Throttling: 429, ExpiredCredentials: 401}[fault])
		}
		apiProxy.Faults.Load().handle(r.Method+" "+r.URL.Path, w, r, refuse, func(w http.ResponseWriter) { proxy.ServeHTTP(w, r) })
	}))
	apiProxy.Kubeconfig = c.lab.Kubeconfig(apiProxy.URL, "token: "+AdminToken)
	return apiProxy
}

// LoadBalance starts a TCP load balancer and returns its URL. Each new connection goes to the next of urls that accepts it.
func (l *Lab) LoadBalance(urls ...string) string { return l.LoadBalanceAt("127.0.0.1:0", urls...) }

// LoadBalanceAt is LoadBalance on a given address.
func (l *Lab) LoadBalanceAt(address string, urls ...string) string {
	listener := must(new(net.ListenConfig).Listen(context.Background(), "tcp", address))
	l.onClose(func() { _ = listener.Close() })
	go func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, urls, turn)
		}
	}()
	return "https://" + listener.Addr().String()
}

func relay(client net.Conn, urls []string, turn int) {
	defer client.Close()
	for i := range urls {
		backend, err := new(net.Dialer).DialContext(context.Background(), "tcp", strings.TrimPrefix(urls[(turn+i)%len(urls)], "https://"))
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(backend, client) // Either side may hang up.
			_ = backend.Close()
		}()
		_, _ = io.Copy(client, backend)
		return
	}
}

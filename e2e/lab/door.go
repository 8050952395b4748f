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

// A Door is one test's own way to a cluster, which counts writes and can be shut.
type Door struct {
	URL, Kubeconfig string
	// Writes leaves out tokens and dry runs, which are not stored, and Events.
	Writes, Events atomic.Int32
	Shut, Hangs    atomic.Bool
	// HoldsWatches has new watches begin, and then deliver nothing.
	HoldsWatches atomic.Bool
	// Gathers holds back that many requests until the last of them is there.
	Gathers atomic.Int32
	// EventsToRefuse counts down.
	EventsToRefuse atomic.Int32
	// JWKS, if set, is answered in place of the server's own.
	JWKS     atomic.Pointer[string]
	Saboteur atomic.Pointer[Saboteur]
}

// NewDoor returns an open one. Like Rancher's proxy, it also answers below the path /k8s/clusters/c1.
func (c *Cluster) NewDoor() *Door {
	door := &Door{}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.URL)))
	proxy.Transport, proxy.ErrorLog = c.transport, silent
	door.URL = "https://" + c.lab.Serve(new(c.lab.CA.Issue("127.0.0.1")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.TrimPrefix(r.URL.Path, "/k8s/clusters/c1")
		if door.Gathers.Add(-1) > 0 {
			Eventually(func() bool { return door.Gathers.Load() <= 0 })
		}
		switch jwks := door.JWKS.Load(); {
		case door.Shut.Load():
			panic(http.ErrAbortHandler)
		case door.Hangs.Load():
			<-r.Context().Done()
			return
		case door.HoldsWatches.Load() && r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		case jwks != nil && r.URL.Path == "/openid/v1/jwks":
			fmt.Fprint(w, *jwks)
			return
		case strings.HasSuffix(r.URL.Path, "/events"):
			door.Events.Add(1)
			if door.EventsToRefuse.Add(-1) >= 0 {
				w.WriteHeader(http.StatusForbidden)
				return
			}
		case r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/token") && !r.URL.Query().Has("dryRun"):
			door.Writes.Add(1)
		}
		refuse := func(fault Fault) {
			w.WriteHeader(map[Fault]int{ServerError: 500, Throttling: 429, ExpiredCredentials: 401}[fault])
		}
		door.Saboteur.Load().handle(r.Method+" "+r.URL.Path, w, r, refuse, func(w http.ResponseWriter) { proxy.ServeHTTP(w, r) })
	}))
	door.Kubeconfig = c.lab.Kubeconfig(door.URL, "token: "+AdminToken)
	return door
}

// Balance hands each new connection to the next of urls that takes it, and returns its own URL.
func (l *Lab) Balance(urls ...string) string { return l.BalanceAt("127.0.0.1:0", urls...) }

// BalanceAt is Balance at a given address.
func (l *Lab) BalanceAt(address string, urls ...string) string {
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
			_, _ = io.Copy(backend, client) // either side may hang up
			_ = backend.Close()
		}()
		_, _ = io.Copy(client, backend)
		return
	}
}

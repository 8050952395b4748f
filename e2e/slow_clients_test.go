package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// stalledClients are clients that send something, and then neither continue nor disconnect.
type stalledClients struct {
	t       testing.TB
	address string
	// ended counts the clients that the server has disconnected.
	ended atomic.Int32
}

// connect adds count clients. They use TLS, unless they have nothing to send.
func (c *stalledClients) connect(count int, sent string) {
	c.t.Helper()
	for range count {
		conn := must(new(net.Dialer).DialContext(c.t.Context(), "tcp", c.address))
		c.t.Cleanup(func() { _ = conn.Close() })
		speaking := conn
		if sent != "" {
			//nolint:gosec // Only the server is under test.
			speaking = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}})
			must(io.WriteString(speaking, sent))
		}
		go func() {
			_, _ = io.Copy(io.Discard, speaking) // A reset counts as a disconnection too.
			c.ended.Add(1)
		}()
	}
}

// awaitEnded waits until the server has disconnected exactly count clients. No timeout of the server's may apply to them
// within a minute.
func (c *stalledClients) awaitEnded(count int32) {
	c.t.Helper()
	lab.Eventually(func() bool { return c.ended.Load() >= count })
	if c.ended.Load() != count {
		c.t.Fatalf("the server hung up on %d clients, want %d", c.ended.Load(), count)
	}
}

const (
	wholeRequest = "GET /absent HTTP/1.1\r\nHost: a\r\n\r\n"
	halfHeaders  = "GET /keys.json HTTP/1.1\r\nHost"
)

func halfBody(line string, sent int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		line, sent+1, strings.Repeat(" ", sent))
}

// checkAnswersBesideSlowClients fills a port with idle clients, and then adds each kind of slow client. A server that
// made new connections wait would answer only after its idle clients had timed out.
func checkAnswersBesideSlowClients(t *testing.T, address string, limit int, answers func() bool, slow ...string) {
	t.Helper()
	idle := &stalledClients{t: t, address: address}
	idle.connect(limit+10, wholeRequest)
	idle.awaitEnded(10)
	for _, sent := range slow {
		(&stalledClients{t: t, address: address}).connect(50, sent)
		if !answers() {
			t.Errorf("no answer beside clients that sent %q", sent)
		}
	}
	if ended := int(idle.ended.Load()); ended >= limit {
		t.Errorf("the answers came only after %d idle clients had gone", ended)
	}

	for size, want := range map[int]int{7 << 10: http.StatusNotFound, 13 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		if got := lab.Get(theLab.CA.Client(), "https://"+address+"/"+strings.Repeat("a", size)).Status; got != want {
			t.Errorf("%d bytes of headers: got %d, want %d", size, got, want)
		}
	}
}

func TestIssuerAnswersBesideSlowClients(t *testing.T) {
	needs(t)
	key := theLab.NewECKey()
	address := lab.FreeAddress()
	// The issuer URL leads nowhere, so that the daemon's own read-back takes up no connection.
	process := theLab.Start(theLab.Env(), binary,
		append(labCertificate(), "run", "--listen", address, "--issuer-url", "https://"+lab.FreeAddress(), "--metrics-listen", lab.FreeAddress(),
			"--state-dir", theLab.Dir(), "--key", theLab.File("sa.pub", key.PublicPEM), "--no-cluster", "--no-iam")...)
	t.Cleanup(process.Kill)
	answers := func() bool {
		return strings.Contains(lab.Get(theLab.CA.Client(), "https://"+address+"/keys.json").Body, key.ID)
	}
	daemon{Process: process, t: t}.await("it serves", answers)
	checkAnswersBesideSlowClients(t, address, 256, answers, "", halfHeaders, halfBody("GET /keys.json", 1))
}

func TestWebhookAnswersBesideSlowClients(t *testing.T) {
	needs(t)
	process, url, _ := startWebhook(t, theLab.Kubeconfig(emptyServer(), "token: a"), append(labCertificate(), "--no-scan")...)
	answers := func(padding int) bool {
		return strings.Contains(lab.Post(theLab.CA.Client(), url+"/mutate", `{"request":{"uid":"u"}}`+strings.Repeat(" ", padding)).Body,
			`"allowed":true`)
	}
	daemon{Process: process, t: t}.await("it serves", func() bool { return answers(0) })
	address := strings.TrimPrefix(url, "https://")

	// Five of these fit in the 32 MiB for reviews on their way.
	large := &stalledClients{t: t, address: address}
	large.connect(7, halfBody("POST /mutate", 6<<20))
	large.awaitEnded(2)
	if !answers(3 << 20) {
		t.Error("no answer to a large review beside large ones that stall")
	}
	checkAnswersBesideSlowClients(t, address, 512, func() bool { return answers(0) }, "", halfHeaders, halfBody("POST /mutate", 1))
}

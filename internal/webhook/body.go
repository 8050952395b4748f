package webhook

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/serve"
)

var (
	// arriving bounds the memory of reviews that are only partly sent.
	arriving = serve.Room{Capacity: 32 << 20}

	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

func recycle(buffer *bytes.Buffer) {
	if buffer.Reset(); buffer.Cap() <= 64<<10 {
		buffers.Put(buffer)
	}
}

func receive(w http.ResponseWriter, r *http.Request, body *bytes.Buffer) error {
	guest := arriving.Enter(r.RemoteAddr, func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) }) // it fails on a closed connection
	defer guest.Leave()
	_, err := body.ReadFrom(countedReader{http.MaxBytesReader(w, r.Body, maxReview), guest})
	return err
}

type countedReader struct {
	io.Reader
	guest *serve.Guest
}

func (r countedReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.guest.Take(n)
	return n, err
}

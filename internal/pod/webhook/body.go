package webhook

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/serve"
)

var (
	// arriving bounds the memory of reviews that are only partly sent.
	arriving = serve.Room{Capacity: 32 << 20}

	errCrowdedOut = errors.New("too many reviews are arriving at once; send it again")

	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

func recycle(buffer *bytes.Buffer) {
	if buffer.Reset(); buffer.Cap() <= 64<<10 {
		buffers.Put(buffer)
	}
}

func receive(room *serve.Room, w http.ResponseWriter, r *http.Request, body *bytes.Buffer) error {
	var evicted bool // the room's lock guards it
	guest := room.Enter(r.RemoteAddr, func() {
		evicted = true
		_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // it fails on a closed connection
	})
	_, err := body.ReadFrom(countedReader{http.MaxBytesReader(w, r.Body, maxReview), guest})
	if guest.Leave(); evicted {
		// Even after the last read, the deadline cancels the context of every later request on this connection.
		w.Header().Set("Connection", "close")
		return errCrowdedOut
	}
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

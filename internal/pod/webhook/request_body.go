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

// maxPooledBuffer keeps one large review from holding on to its memory in bufferPool.
const maxPooledBuffer = 64 << 10

var (
	// bodyMemory limits the total bytes of the request bodies that have only partly arrived.
	bodyMemory = serve.EvictingLimiter{Capacity: 32 << 20}

	errEvicted = errors.New("too many reviews are arriving at once; send it again")

	bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

func recycleBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBuffer {
		buffer.Reset()
		bufferPool.Put(buffer)
	}
}

// readBody reads the body of a request into buffer. It fails with errEvicted if the limiter needs the memory for other requests.
func readBody(limiter *serve.EvictingLimiter, w http.ResponseWriter, r *http.Request, buffer *bytes.Buffer) error {
	var wasEvicted bool // The limiter's lock guards this until Release returns.
	reservation := limiter.Reserve(r.RemoteAddr, func() {
		wasEvicted = true
		// The deadline interrupts the read. Setting it fails only if the connection is closed already.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
	})
	_, err := buffer.ReadFrom(reservingReader{Reader: http.MaxBytesReader(w, r.Body, maxReviewBytes), reservation: reservation})
	reservation.Release()
	if wasEvicted {
		// Even if the whole body has arrived, the deadline would cancel the context of every later request on this connection.
		w.Header().Set("Connection", "close")
		return errEvicted
	}
	return err
}

// A reservingReader grows a reservation by each byte that it reads.
type reservingReader struct {
	io.Reader
	reservation *serve.Reservation
}

func (r reservingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.reservation.Grow(n)
	return n, err
}

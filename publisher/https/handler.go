package https

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-chi/chi/v5"

	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// A Handler answers GET and HEAD for the two documents, under the issuer's
// path, and 404 for all else. It is safe for concurrent use.
type Handler struct {
	router          chi.Router
	issuer          issuer.Issuer
	jwksPath        string
	discovery, jwks atomic.Pointer[document]
	published       atomic.Pointer[keys.Set]
}

// NewHandler returns a Handler that answers 503 until it is given keys: a
// verifier would cache an empty JWKS, and refuse every token meanwhile.
func NewHandler(iss issuer.Issuer) *Handler {
	h := &Handler{router: chi.NewRouter(), issuer: iss, jwksPath: iss.Path() + "/" + iss.JWKSPath()}
	h.route(issuer.DiscoveryPath, &h.discovery)
	h.route(iss.JWKSPath(), &h.jwks)
	return h
}

func (h *Handler) route(path string, current *atomic.Pointer[document]) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		if doc := current.Load(); doc != nil {
			doc.serve(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Retry-After", "1")
		http.Error(w, "no keys yet", http.StatusServiceUnavailable)
	}
	h.router.Get(h.issuer.Path()+"/"+path, serve)
	h.router.Head(h.issuer.Path()+"/"+path, serve)
}

// Publish replaces the served keys.
func (h *Handler) Publish(set keys.Set) {
	last := h.published.Swap(&set)
	if last != nil && last.Equal(set) && h.IsPublished() {
		return // A daemon calls Publish every second, so the same keys are not rendered again.
	}
	h.jwks.Store(newDocument(issuer.JWKS(set)))
	h.discovery.Store(newDocument(h.issuer.Discovery()))
}

// Withdraw has the Handler answer 503 again, until the next [Handler.Publish].
func (h *Handler) Withdraw() {
	h.jwks.Store(nil)
	h.discovery.Store(nil)
}

// IsPublished reports whether the Handler has keys to answer with.
func (h *Handler) IsPublished() bool { return h.jwks.Load() != nil }

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The router copies each request, so the most frequent request, a GET of the JWKS, bypasses it.
	if doc := h.jwks.Load(); doc != nil && r.Method == http.MethodGet && r.URL.Path == h.jwksPath && r.URL.RawPath == "" {
		doc.serve(w, r)
		return
	}
	h.router.ServeHTTP(w, r)
}

// A document is rendered once, headers and all, and never changed.
type document struct {
	body         []byte
	etag, length []string
}

var (
	contentType  = []string{issuer.ContentType}
	cacheControl = []string{issuer.CacheControl}
)

func newDocument(body []byte) *document {
	sum := sha256.Sum256(body)
	return &document{
		body:   body,
		etag:   []string{`"` + hex.EncodeToString(sum[:16]) + `"`},
		length: []string{strconv.Itoa(len(body))},
	}
}

func (d *document) serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header["Etag"] = d.etag
	header["Cache-Control"] = cacheControl
	for _, clientETags := range r.Header["If-None-Match"] {
		if clientETags == "*" || strings.Contains(clientETags, d.etag[0]) {
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	header["Content-Type"] = contentType
	header["Content-Length"] = d.length
	if r.Method != http.MethodHead {
		_, _ = w.Write(d.body) // A client that has left needs no answer.
	}
}

package client

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/bounded"
)

// listWithin lists from a server whose pages never end, unless the request's limit is at most maxLimit.
func listWithin(t *testing.T, maxLimit int) (count int, err error) {
	t.Helper()
	object := `{"padding":"` + strings.Repeat("x", bounded.MiB) + `"}`
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		_, err := fmt.Fprint(w, `{"items":[{}`)
		for err == nil && limit > maxLimit {
			_, err = fmt.Fprint(w, ",", object)
		}
		fmt.Fprint(w, ",{}]}")
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := Connect(Options{Server: server.URL, CertificateAuthority: ca, Token: "token", Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	_, err = List(t.Context(), client, Collection{Resource: "pods"}, func(*struct{}) { count++ })
	return count, err
}

func TestListOfHugeObjectsUsesSmallerPages(t *testing.T) {
	if count, err := listWithin(t, smallPageSize); count != 2 || err != nil {
		t.Errorf("got %d objects and %v, want 2", count, err)
	}
	if count, err := listWithin(t, 0); count != 0 || !errors.Is(err, bounded.ErrTooLarge) {
		t.Errorf("got %d objects and %v from an endless page", count, err)
	}
}

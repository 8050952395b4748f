// Command bare serves one file with net/http and nothing else. The benchmarks use it as the upper bound for a Go server.
//
// Usage: bare ADDRESS CERT KEY FILE
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	body, err := os.ReadFile(os.Args[4])
	if err != nil {
		log.Fatal(err)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // The load generator counts failures.
	})
	log.Fatal(http.ListenAndServeTLS(os.Args[1], os.Args[2], os.Args[3], handler)) //nolint:gosec // Timeouts would slow it down.
}

// Command bare serves one file with net/http and nothing else: the most that a Go server can be expected to do.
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
	log.Fatal(http.ListenAndServeTLS(os.Args[1], os.Args[2], os.Args[3], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { //nolint:gosec // Timeouts would cost.
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // the load generator counts what fails
	})))
}

// Command sdk acts as a workload: it prints the credentials that AWS's SDK for Go finds by itself.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"
)

func main() {
	settings, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	credentials, err := settings.Credentials.Retrieve(context.Background())
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(credentials) //nolint:gosec // They are the lab's, and the test tries them.
	}
	if err != nil {
		log.Fatal(err)
	}
}

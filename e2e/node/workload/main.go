// Command workload runs in a pod. Each second it uses both of its kubelet's tokens, and prints one line for each:
//
//	sts accepted KEY-ID
//	sts failed ERROR
//	api STATUS
//	api unreachable
//
// Given the arguments `s3 cp s3://BUCKET/KEY -`, it prints that object instead, as the AWS CLI would.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-jose/go-jose/v4"
)

const serviceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount/"

func main() {
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx := context.Background()
	settings := must(config.LoadDefaultConfig(ctx, config.WithRetryMaxAttempts(1)))
	if len(os.Args) > 3 {
		printObject(ctx, os.Args[3])
		return
	}
	credentials := settings.Credentials.(*aws.CredentialsCache)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(serviceAccountFolder + "ca.crt")))
	api := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}

	for tick := time.Tick(time.Second); stopped.Err() == nil; <-tick {
		fmt.Println("sts", exchange(ctx, credentials))
		fmt.Println("api", callAPIServer(ctx, api))
	}
}

func printObject(ctx context.Context, url string) {
	settings := must(config.LoadDefaultConfig(ctx))
	bucket, key, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	object := must(s3.NewFromConfig(settings).GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key}))
	must(io.Copy(os.Stdout, object.Body))
}

func exchange(ctx context.Context, credentials *aws.CredentialsCache) string {
	token := must(os.ReadFile(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")))
	keyID := must(jose.ParseSignedCompact(string(token), []jose.SignatureAlgorithm{jose.RS256, jose.ES256})).Signatures[0].Header.KeyID
	credentials.Invalidate()
	if _, err := credentials.Retrieve(ctx); err != nil {
		return fmt.Sprint("failed ", err)
	}
	return "accepted " + keyID
}

func callAPIServer(ctx context.Context, client *http.Client) string {
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, "https://10.96.0.1/api", nil))
	request.Header.Set("Authorization", "Bearer "+string(must(os.ReadFile(serviceAccountFolder+"token"))))
	response, err := client.Do(request)
	if err != nil {
		return "unreachable"
	}
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

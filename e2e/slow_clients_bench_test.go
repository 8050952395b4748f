package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// tinyHeaders returns the headers that cost a server the most memory within its limit on their size.
func tinyHeaders() string {
	var headers strings.Builder
	for n := int64(0); headers.Len() < 8000; n++ {
		headers.WriteString(strconv.FormatInt(n, 36) + ":\n")
	}
	return headers.String()
}

// BenchmarkCrowd overfills each port with the clients that cost most, against the chart's limits on memory.
func BenchmarkCrowd(b *testing.B) {
	const clients = 2000
	cluster := benchCluster(b)
	b.Run("issuer", once(func(b *testing.B) {
		b.Helper()
		address := lab.FreeAddress()
		d := benchDaemon(b, append(theLab.Env(), "GOMEMLIMIT=80MiB"), servingAt(address, cluster, labCertificate())...)
		(&stalledClients{t: b, address: address}).connect(clients, "GET /keys.json HTTP/1.1\r\n"+tinyHeaders())
		reportRow(b, fmt.Sprintf("Serving daemon, %d stalled requests", clients),
			"128 MiB", "**%.0f MB** at the peak", megabytes(d.Process, "VmHWM"))
	}))
	b.Run("webhook", once(func(b *testing.B) {
		b.Helper()
		webhook := scannedWebhook(b, cluster.Kubeconfig, 0)
		stalled := &stalledClients{t: b, address: strings.TrimPrefix(webhook.url, "https://")}
		review := halfBody("POST /mutate", 65<<10)
		for _, sent := range []string{
			"POST /mutate HTTP/1.1\r\n" + tinyHeaders(), review, strings.Replace(halfBody("POST /mutate", 1), "\r\n", "\r\n"+tinyHeaders(), 1),
		} {
			stalled.connect(clients, sent)
		}
		reportRow(b, fmt.Sprintf("Webhook, %d stalled reviews of each of three kinds", clients),
			"256 MiB", "**%.0f MB** at the peak", megabytes(webhook.Process, "VmHWM"))
	}))
}

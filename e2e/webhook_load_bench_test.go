package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

// reportWebhookPeak fails if a webhook's peak memory is over the chart's limit.
func reportWebhookPeak(b *testing.B, work string, peak float64) {
	b.Helper()
	const limit = 256 << 20
	reportRow(b, work, "256 MiB", "**%.0f MB** at the peak", peak)
	if peak*1e6 > limit {
		b.Errorf("%s: %.0f MB is over the chart's limit", work, peak)
	}
}

// BenchmarkBurst creates 30 pods at once on an API server with few seats. The namespaces take turns, so that a busy moment
// affects them alike.
func BenchmarkBurst(b *testing.B) {
	b.Run("no role", func(b *testing.B) { measureBurst(b, "with no role", podWithoutRole) })
	b.Run("small", func(b *testing.B) { measureBurst(b, "with a role", smallPod) })
	b.Run("large", func(b *testing.B) {
		measureBurst(b, "of 5 KB with a role", strings.Replace(benchPod(0), "account-0", "api", 1))
	})
}

func measureBurst(b *testing.B, kind, pod string) {
	b.Helper()
	cluster := newLoadedCluster(b, fewSeats...)
	webhook := cluster.startReplica(cluster.URL, "--no-scan")
	cluster.awaitInjection(webhook)
	cluster.pod = pod
	namespaces := []string{unservedNamespace, ordinaryNamespace, requiredNamespace}
	for _, namespace := range namespaces {
		cluster.burst(namespace) // The first one opens the connections.
	}
	medians, failed := map[string][]float64{}, map[string]int{}
	inAPIServer, inWebhook, pods := map[string]time.Duration{}, map[string]time.Duration{}, map[string]int{}
	for round := 0; b.Loop(); round++ {
		for turn := range namespaces {
			namespace := namespaces[(round+turn)%len(namespaces)]
			apiServerBefore, webhookBefore := cpuTime(cluster.PID()), cpuTime(webhook.PID())
			times, problems := cluster.burst(namespace)
			inAPIServer[namespace] += cpuTime(cluster.PID()) - apiServerBefore
			inWebhook[namespace] += cpuTime(webhook.PID()) - webhookBefore
			pods[namespace] += len(times)
			medians[namespace] = append(medians[namespace], median(times).Seconds()*1000)
			failed[namespace] += len(problems)
			if len(problems) > 0 {
				b.Errorf("in the namespace %s: %s", namespace, problems[0])
			}
		}
	}

	cpuEach := func(spent map[string]time.Duration, namespace string) float64 {
		return spent[namespace].Seconds() * 1000 / float64(pods[namespace])
	}
	reportRow(b, "A burst of 30 pods "+kind+", with no webhook", "", "%.0f ms each, %.1f ms of CPU",
		median(medians[unservedNamespace]), cpuEach(inAPIServer, unservedNamespace))
	for _, row := range [][2]string{{ordinaryNamespace, "… with the chart's defaults"}, {requiredNamespace, "… in a required namespace"}} {
		var ratios []float64
		for round, with := range medians[row[0]] {
			ratios = append(ratios, with/medians[unservedNamespace][round])
		}
		reportRow(b, row[1], "2; 0", "**%.2f** (%.2f to %.2f) times that; %.1f ms of CPU, and %.1f in the webhook; **%d** refused or warned",
			median(ratios), slices.Min(ratios), slices.Max(ratios), cpuEach(inAPIServer, row[0]), cpuEach(inWebhook, row[0]), failed[row[0]])
	}
	reportWebhookPeak(b, "… the webhook's memory", megabytes(webhook.Process, "VmHWM"))
}

// largeReviews returns reviews of 300 KB, which differ in how much of them the webhook has to keep while it waits.
func largeReviews() []string {
	review := func(metadata, container string) string {
		return `{"request":{"uid":"u","namespace":"` + ordinaryNamespace + `","object":{"metadata":{` + metadata + `},` +
			`"spec":{"serviceAccountName":"new","containers":[{"name":"c",` + container + `}]}}}}`
	}
	text := strings.Repeat("x", 300_000)
	return []string{
		review("", `"args":["`+text+`"]`),
		review(`"annotations":{"a":"`+text+`"}`, `"args":[]`),
		review("", `"volumeMounts":[`+strings.Repeat(`{"name":"v","mountPath":"/v"},`, 10_000)+`{}]`),
	}
}

// BenchmarkWebhookInTrouble measures the webhook's memory while the cluster around it misbehaves.
func BenchmarkWebhookInTrouble(b *testing.B) {
	cluster := newLoadedCluster(b)
	run := func(name string, measure func(*testing.B, loadedCluster)) {
		b.Run(name, once(func(b *testing.B) {
			b.Helper()
			own := cluster
			own.tb = b
			measure(b, own)
		}))
	}
	run("roll", measureRoll)
	run("silent connection", measureSilentConnection)
	run("large reviews", measureLargeReviews)
	run("refused Events", measureRefusedEvents)
}

func measureRoll(b *testing.B, cluster loadedCluster) {
	b.Helper()
	var peak float64
	pods, problems := cluster.roll(6, func(old runningWebhook) {
		peak = max(peak, megabytes(old.Process, "VmHWM"))
		old.Stop()
	})
	reportRow(b, "Six rolls of the webhook", "0", "**%d** of %d reviews lost", len(problems), pods)
	reportWebhookPeak(b, "… its memory", peak)
}

func measureSilentConnection(b *testing.B, cluster loadedCluster) {
	b.Helper()
	relay := theLab.NewRelay(cluster.URL)
	webhook := cluster.startReplica(relay.URL, "--no-scan")
	relay.SilenceOpenConnections()
	began := time.Now()
	cluster.await(webhook, "a read that succeeds", func() bool { return webhook.readsTheCluster(ordinaryNamespace) })
	reportRow(b, "The webhook reads again after its connection goes silent", "10 s", "**%.1f s**", time.Since(began).Seconds())
	reportWebhookPeak(b, "… its memory", megabytes(webhook.Process, "VmHWM"))
}

func measureLargeReviews(b *testing.B, cluster loadedCluster) {
	b.Helper()
	var peak float64
	for _, review := range largeReviews() {
		relay := theLab.NewRelay(cluster.URL)
		webhook := cluster.startReplica(relay.URL, "--no-scan")
		relay.SilenceAllConnections()
		var answered atomic.Int32
		var group sync.WaitGroup
		for range 400 {
			group.Go(func() {
				for range 3 { // That is long enough for the webhook to drop its connection, and to try new ones.
					if strings.Contains(lab.Post(theLab.CA.Client(), webhook.url+"/mutate", review).Body, "may lack its role") {
						answered.Add(1)
					}
				}
			})
		}
		group.Wait()
		if answered.Load() == 0 {
			b.Fatal("no review waited for the API server")
		}
		peak = max(peak, megabytes(webhook.Process, "VmHWM"))
		webhook.Kill()
	}
	reportWebhookPeak(b, "Webhook, 400 reviews of 300 KB at a time, while the API server is silent", peak)
}

func measureRefusedEvents(b *testing.B, cluster loadedCluster) {
	b.Helper()
	const pods = 500
	cluster.MustCall(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", benchAccount(0))
	fill(b, cluster.Cluster, "pods", 0, pods, func(int) string { return benchPod(0) })
	proxy := cluster.NewProxy()
	proxy.EventsToRefuse.Store(1 << 30)
	webhook := cluster.startReplica(proxy.URL, "--scan-interval=1s")
	// The scanner rests for 100 times as long as a scan took, so this stops after the first.
	cluster.await(webhook, "refused Events", func() bool { return webhook.metric(`irsad_webhook_task_failing{task="scan"}`) == 1 })
	if missing := webhook.metric("irsad_webhook_pods_missing_role"); missing != pods {
		b.Fatalf("%.0f pods lack their role", missing)
	}
	reportWebhookPeak(b, fmt.Sprintf("Webhook, %d missed pods whose Events are refused", pods), megabytes(webhook.Process, "VmHWM"))
}

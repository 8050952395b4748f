package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

func benchCluster(b *testing.B, programs ...string) *lab.Cluster {
	b.Helper()
	if missing := lab.Missing(append(programs, admitting...)...); len(missing) > 0 {
		b.Skip("needs ", missing)
	}
	cluster := theLab.NewCluster(theLab.NewRSAKey(), lab.DefaultIssuer)
	b.Cleanup(cluster.Kill)
	return cluster
}

// fill posts the objects numbered from first up to end.
func fill(b *testing.B, cluster *lab.Cluster, resource string, first, end int, object func(n int) string) {
	b.Helper()
	const writers = 8
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for n := first + writer; n < end && !b.Failed(); n += writers {
				if answer := cluster.Call(http.MethodPost, "/api/v1/namespaces/default/"+resource, object(n)); answer.Status != http.StatusCreated {
					b.Error(answer.Body)
				}
			}
		})
	}
	group.Wait()
}

func benchAccount(n int) string {
	return fmt.Sprintf(`{"metadata":{"name":"account-%d","annotations":{"eks.amazonaws.com/role-arn":"%s-%[1]d"}}}`, n, apiRole)
}

// benchPod has 3 containers of 20 variables, and is 5 KB in a review.
func benchPod(account int) string {
	var variables, containers []string
	for i := range 20 {
		variables = append(variables, fmt.Sprintf(`{"name":"SETTING_NUMBER_%d","value":"the value of setting %[1]d of the app"}`, i))
	}
	for i := range 3 {
		containers = append(containers, fmt.Sprintf(`{"name":"c%d","image":"registry.example.com/shop/api:1.2.3","env":[%s],"resources":{"requests":{"cpu":"100m"}}}`, i, strings.Join(variables, ",")))
	}
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"generateName":"api-","labels":{"app":"api"}},"spec":{"serviceAccountName":"account-%d","containers":[%s]}}`,
		account, strings.Join(containers, ","))
}

func startNginx(b *testing.B, content string) string {
	b.Helper()
	address, dir, files := lab.FreeAddress(), theLab.Dir(), labCertificate()
	var temporary string
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		temporary += kind + "_temp_path " + dir + ";"
	}
	settings := fmt.Sprintf(`daemon off; user root; worker_processes 2; pid %s/pid; events {}
http { %s access_log off; keepalive_requests 100000000; open_file_cache max=9;
  server { listen %s ssl reuseport; ssl_protocols TLSv1.3; ssl_certificate %s; ssl_certificate_key %s; location = /keys.json { alias %s; } } }`,
		dir, temporary, address, files[1], files[3], theLab.File("keys.json", []byte(content)))
	nginx, url := theLab.Start(theLab.Env(), "nginx", "-e", "stderr", "-c", theLab.File("nginx.conf", []byte(settings))), "https://"+address+"/keys.json"
	b.Cleanup(func() { nginx.Stop() })
	if err := nginx.Await("nginx", func() bool { return lab.Get(theLab.CA.Client(), url).Body == content }); err != nil {
		b.Fatal(err)
	}
	return url
}

func requestsPerSecond(b *testing.B, args ...string) float64 {
	b.Helper()
	result := lab.Run(theLab.Env(), "wrk", append([]string{"-t1", "-c16", "-d3s"}, args...)...)
	rate := regexp.MustCompile(`Requests/sec:\s*(\S+)`).FindStringSubmatch(result.Stdout)
	if rate == nil || strings.Contains(result.Stdout, "Non-2xx") || strings.Contains(result.Stdout, "Socket errors") {
		b.Fatal(result)
	}
	return must(strconv.ParseFloat(rate[1], 64))
}

func megabytes(p *lab.Process, field string) float64 {
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(read(fmt.Sprintf("/proc/%d/status", p.PID())))
	return must(strconv.ParseFloat(string(found[1]), 64)) * 1024 / 1e6
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// BenchmarkWebhook takes turns with nginx, in a cluster of 20,000 ServiceAccounts that each have a role, and 2,000 pods to scan.
func BenchmarkWebhook(b *testing.B) {
	cluster := benchCluster(b, "nginx", "wrk")
	fill(b, cluster, "serviceaccounts", 0, 20_000, benchAccount)
	fill(b, cluster, "pods", 0, 2000, func(n int) string { return strings.ReplaceAll(benchPod(n), "SETTING_NUMBER_0", "AWS_ROLE_ARN") })
	process, url, metrics := startWebhook(b, cluster.Kubeconfig, slices.Concat(inEuropeBy, labCertificate())...)
	d := daemon{Process: process, metrics: metrics}
	if err := d.Await("the first scan", func() bool { return d.metric("irsad_webhook_last_scan_timestamp_seconds") > 0 }); err != nil {
		b.Fatal(err)
	}
	afterScan := megabytes(process, "VmRSS")

	review := `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"6c9a0f94-f0b1-420a-acf6-5afe32916ca7",` +
		`"kind":{"group":"","version":"v1","kind":"Pod"},"resource":{"group":"","version":"v1","resource":"pods"},"namespace":"default","operation":"CREATE",` +
		`"userInfo":{"username":"system:serviceaccount:kube-system:replicaset-controller","groups":["system:serviceaccounts"]},"object":` + benchPod(7) + `,"oldObject":null,"dryRun":false}}`
	script := theLab.File("post.lua", []byte(`wrk.method = "POST"; wrk.headers["Content-Type"] = "application/json"; wrk.body = [==[`+review+`]==]`))
	static := startNginx(b, cluster.Call(http.MethodGet, "/openid/v1/jwks", "").Body)

	var ours, theirs, ratios []float64
	for b.Loop() {
		theirs, ours = append(theirs, requestsPerSecond(b, static)), append(ours, requestsPerSecond(b, "-s", script, url+"/mutate"))
		ratios = append(ratios, ours[len(ours)-1]/theirs[len(theirs)-1])
	}
	if d.reviews("injected") < 1 || d.reviews("unchanged") > 0 || d.metric(`irsad_webhook_roles{source="annotation"}`) != 20_000 {
		b.Fatal(d.get("/metrics").Body)
	}
	for unit, value := range map[string]float64{
		"ns/op": 0, "review-bytes": float64(len(review)), "reviews/s": median(ours), "nginx/s": median(theirs),
		"ratio": median(ratios), "ratio-min": slices.Min(ratios), "ratio-max": slices.Max(ratios),
		"MB-after-scan": afterScan, "MB-peak": megabytes(process, "VmHWM"),
	} {
		b.ReportMetric(value, unit)
	}
}

// BenchmarkPolicy times the dry run of a pod as its namespace gains ServiceAccounts.
func BenchmarkPolicy(b *testing.B) {
	cluster, accounts := benchCluster(b), 0
	admit := func() string {
		return cluster.Call(http.MethodPost, "/api/v1/namespaces/default/pods?dryRun=All", benchPod(accounts-1)).Body
	}
	measure := func(name string) {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				admit()
				times = append(times, time.Since(began))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(median(times).Microseconds())/1000, "median-ms")
		})
	}
	for _, count := range []int{1, 20, 200, 1000} {
		fill(b, cluster, "serviceaccounts", accounts, count, benchAccount)
		if accounts = count; count == 1 {
			measure("no policy")
			cluster.MustKubectl("apply", "-f", theLab.File("policy.yaml", []byte(lab.Run(theLab.Env(), binary, append([]string{"render", "admission-policy"}, inEuropeBy...)...).Stdout)))
		}
		if !lab.Eventually(func() bool { return strings.Contains(admit(), apiRole) }) {
			b.Fatal(admit())
		}
		measure(fmt.Sprint(count, " ServiceAccounts"))
	}
}

package e2e

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

var tableFile = flag.String("table", "", "append the benchmarks' results to this `file`, as rows for docs/development/performance.md")

// reportRow reports one result, as a row of the table in docs/development/performance.md.
func reportRow(b *testing.B, work, target, format string, args ...any) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	line := fmt.Sprintf("| %s | %s | %s |", work, fmt.Sprintf(format, args...), target)
	if *tableFile == "" {
		b.Log(line)
		return
	}
	file := must(os.OpenFile(*tableFile, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	defer file.Close()
	must(fmt.Fprintln(file, line))
}

// once makes a benchmark run one time, whatever -benchtime says.
func once(measure func(*testing.B)) func(*testing.B) {
	return func(b *testing.B) {
		b.Helper()
		for done := false; b.Loop(); done = true {
			if !done {
				measure(b)
			}
		}
		b.ReportMetric(0, "ns/op")
	}
}

func benchCluster(b *testing.B, programs ...string) *lab.Cluster {
	b.Helper()
	if missing := lab.Missing(append(programs, forAdmission...)...); len(missing) > 0 {
		b.Skip("needs ", missing)
	}
	cluster := theLab.NewStoppedCluster(lab.FreeAddress(), theLab.NewRSAKey(), lab.DefaultIssuer)
	cluster.Env = theLab.Env() // A server that is measured keeps its default garbage collection.
	cluster.Restart()
	b.Cleanup(cluster.Kill)
	return cluster
}

// benchDaemon starts a daemon, and returns after its first successful pass.
func benchDaemon(b *testing.B, env []string, args ...string) daemon {
	b.Helper()
	address := lab.FreeAddress()
	d := daemon{
		Process: theLab.Start(env, binary, append([]string{"run", "--metrics-listen", address}, args...)...), metrics: "http://" + address,
	}
	b.Cleanup(d.Kill)
	awaitIn(b, d.Process, "the first pass", func() bool { return d.metric(goodPasses) > 0 })
	return d
}

const goodPasses = `irsad_passes_total{result="success"}`

func awaitIn(b *testing.B, process *lab.Process, what string, holds func() bool) {
	b.Helper()
	if err := process.Await(what, holds); err != nil {
		b.Fatal(err)
	}
}

// A contender is a server under one kind of load.
type contender struct {
	name    string
	process *lab.Process
	// load puts the server under load for about a second.
	load func() (requests, perSecond float64)
	// target is the goal for irsad's rate divided by this server's.
	target string
}

// compare has the contenders take turns, so that a busy moment affects them alike. Each round begins with another one.
// The first contender is irsad.
func compare(b *testing.B, work string, contenders ...contender) {
	b.Helper()
	rates, costs := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	for _, c := range contenders {
		c.load() // The first run warms the server up.
	}
	for round := 0; b.Loop(); round++ {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			before := cpuTime(contenders[i].process.PID())
			requests, rate := contenders[i].load()
			spent := cpuTime(contenders[i].process.PID()) - before
			rates[i] = append(rates[i], rate)
			costs[i] = append(costs[i], float64(spent.Microseconds())/requests)
		}
	}
	reportRow(b, work, "", "%.0f/s, %.0f µs of CPU each", median(rates[0]), median(costs[0]))
	for i := 1; i < len(contenders); i++ {
		var ratios []float64
		for round, ours := range rates[0] {
			ratios = append(ratios, ours/rates[i][round])
		}
		reportRow(b, "… against "+contenders[i].name, contenders[i].target, "**%.2f** (%.2f to %.2f) of %.0f/s, %.0f µs",
			median(ratios), slices.Min(ratios), slices.Max(ratios), median(rates[i]), median(costs[i]))
	}
}

func wrk(b *testing.B, args ...string) func() (requests, perSecond float64) {
	b.Helper()
	summary := regexp.MustCompile(`(?s)(\d+) requests in.*Requests/sec:\s*(\S+)`)
	return func() (float64, float64) {
		result := lab.Run(theLab.Env(), "wrk", append([]string{"-t1", "-c16", "-d1s"}, args...)...)
		found := summary.FindStringSubmatch(result.Stdout)
		if found == nil || strings.Contains(result.Stdout, "Non-2xx") || strings.Contains(result.Stdout, "Socket errors") {
			b.Fatal(result)
		}
		return must(strconv.ParseFloat(found[1], 64)), must(strconv.ParseFloat(found[2], 64))
	}
}

// startNginx serves content as a static file. The certificate is the flags that labCertificate returns.
func startNginx(b *testing.B, certificate []string, content string) (nginx *lab.Process, url string) {
	b.Helper()
	address, dir := lab.FreeAddress(), theLab.Dir()
	var temporary string
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		temporary += kind + "_temp_path " + dir + ";"
	}
	settings := fmt.Sprintf(`daemon off; user root; worker_processes 2; pid %s/pid; events {}
http { %s access_log off; keepalive_requests 100000000; open_file_cache max=9;
  server { listen %s ssl reuseport; ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
    ssl_certificate %s; ssl_certificate_key %s; location = /keys.json { alias %s; } } }`,
		dir, temporary, address, certificate[1], certificate[3], theLab.File("keys.json", []byte(content)))
	nginx = theLab.Start(theLab.Env(), "nginx", "-e", "stderr", "-c", theLab.File("nginx.conf", []byte(settings)))
	url = "https://" + address + "/keys.json"
	b.Cleanup(func() { nginx.Stop() })
	awaitIn(b, nginx, "nginx", func() bool { return lab.Get(theLab.CA.Client(), url).Body == content })
	return nginx, url
}

// cpuTime counts user and kernel time, and that of programs, such as nginx's workers.
func cpuTime(pid int) (total time.Duration) {
	const tick, userField, kernelField = 10 * time.Millisecond, 11, 12
	_, afterName, _ := strings.Cut(string(read(fmt.Sprintf("/proc/%d/stat", pid))), ") ")
	fields := strings.Fields(afterName)
	for child := range strings.FieldsSeq(string(read(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)))) {
		total += cpuTime(must(strconv.Atoi(child)))
	}
	return total + time.Duration(must(strconv.Atoi(fields[userField]))+must(strconv.Atoi(fields[kernelField])))*tick
}

// megabytes returns a field of a process's status in millions of bytes. /proc counts in units of 1,024.
func megabytes(p *lab.Process, field string) float64 {
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(read(fmt.Sprintf("/proc/%d/status", p.PID())))
	return must(strconv.ParseFloat(string(found[1]), 64)) * 1024 / 1e6
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func series(values []float64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.1f", values), "[]"), " ", ", ")
}

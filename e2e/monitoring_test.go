package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func promtool(t *testing.T, args ...string) outcome {
	t.Helper()
	return outcome{lab.Run(theLab.Env(), "promtool", args...), t}
}

func TestEachAlertIsTestedAndHasARunbookEntry(t *testing.T) {
	needs(t, "promtool")
	rules, tests := deployFile("monitoring/alerts.yaml"), deployFile("monitoring/alerts_test.yaml")
	promtool(t, "test", "rules", "../deploy/monitoring/alerts_test.yaml").succeeds()

	impatient := theLab.File("alerts.yaml", regexp.MustCompile(`for: \w+`).ReplaceAll([]byte(rules), []byte("for: 0m")))
	promtool(t, "test", "rules", theLab.File("test.yaml", []byte(strings.Replace(tests, "[alerts.yaml]", "["+impatient+"]", 1)))).fails()

	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		contains(t, tests, "alertname: "+alert[1]+"\n", "alertname: "+alert[1]+", exp_alerts: []")
		contains(t, deployFile("monitoring/runbook.md"), "\n## "+alert[1]+"\n")
	}
}

func TestDashboardAndAlertsUseMetricsThatExist(t *testing.T) {
	s := newScenario(t, append(kubernetes, "promtool")...)
	s.serving(true)
	s.withCluster(sharedCluster())
	d := s.startDaemon().awaitUpToDate()
	d.await("a pass is counted", func() bool { return strings.Contains(d.get("/metrics").Body, "irsad_step_failing{") })
	webhook := newNamespace(t, sharedCluster()).startWebhook(labCertificate()...)
	webhook.awaitMetric(`irsad_webhook_task_failing{task="certificate"} 0`)
	manager := s.another().inBucket().managing(sharedManagement()).startDaemon().awaitReady()
	metrics := d.get("/metrics").Body + webhook.get("/metrics").Body + manager.get("/metrics").Body

	dashboard := deployFile("monitoring/dashboard.json")
	for _, name := range regexp.MustCompile(`irsad_\w+`).FindAllString(dashboard+deployFile("monitoring/alerts.yaml"), -1) {
		if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(metrics) {
			t.Errorf("no daemon or webhook has the metric %s", name)
		}
	}

	queries := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, dashboard).Panels {
		for _, target := range panel.Targets {
			queries += fmt.Sprintf("  - {record: r%d, expr: %q}\n", len(queries), strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	promtool(t, "check", "rules", theLab.File("rules.yaml", []byte(queries))).succeeds("14 rules found")
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/e2e/lab"
)

func encode[T any](value T) string { return string(must(json.Marshal(value))) }

func (d daemon) metric(series string) float64 {
	found := regexp.MustCompile(`\n` + regexp.QuoteMeta(series) + ` (\S+)\n`).FindStringSubmatch(d.get("/metrics").Body)
	if found == nil {
		return -1
	}
	return must(strconv.ParseFloat(found[1], 64))
}

func (d daemon) reviews(result string) float64 {
	return d.metric(`irsad_webhook_reviews_total{result="` + result + `"}`)
}

// missesIn creates 1,000 pods, each as soon as prepare has given its ServiceAccount a role.
func (s *space) missesIn(prefix string, prepare func(account string)) int32 {
	var misses, next atomic.Int32
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for n := next.Add(1); n <= 1000; n = next.Add(1) {
				account := fmt.Sprint(prefix, n)
				prepare(account)
				if roleIn(s.create(podOf(account))) != apiRole {
					misses.Add(1)
				}
			}
		})
	}
	group.Wait()
	return misses.Load()
}

func TestNoPodIsMissedRightAfterItsServiceAccount(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, newCluster(t))
	h := s.withWebhook()
	equal(t, "misses after a creation", s.missesIn("new-", func(account string) { s.account(account, roleAnnotation) }), 0)
	equal(t, "misses after an annotation", s.missesIn("old-", func(account string) {
		s.account(account, "")
		s.annotate(account, roleAnnotation)
	}), 0)
	h.awaitMetric(`irsad_webhook_roles{source="annotation"} 2001`)
	equal(t, "a role that only the deleted had", func() string {
		s.must(http.MethodDelete, "serviceaccounts/new-1", "")
		h.awaitMetric(`irsad_webhook_roles{source="annotation"} 2000`)
		s.account("new-1", "")
		return roleIn(s.admit(podOf("new-1")))
	}(), "")
}

func TestWebhookIsRightWhileItsWatchIsHeldBack(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, sharedCluster())
	s.account("plain", "")
	s.door.HoldsWatches.Store(true)
	s.withWebhook()

	s.account("new", roleAnnotation)
	s.annotate("plain", roleAnnotation)
	s.annotate("api", roleAnnotation+"-2")
	equal(t, "roles", []string{roleIn(s.admit(podOf("new"))), roleIn(s.admit(podOf("plain"))), roleIn(s.admit(plainPod))}, []string{apiRole, apiRole, apiRole + "-2"})
	s.annotate("api", "eks.amazonaws.com/role-arn: null")
	equal(t, "a role that was taken away", roleIn(s.admit(plainPod)), "")
}

const requiredPod = "metadata: {name: p, labels: {irsad.dev/required: 'true'}}\n"

func TestWebhookThatCannotReadTheCluster(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, sharedCluster())
	s.account("plain", "")
	s.door.Shut.Store(true)
	h := s.startWebhook(labCertificate()...)
	s.register("m", h.url)
	h.awaitLog("cannot reach the API server").awaitMetric(`irsad_webhook_task_failing{task="service-accounts"} 1`)
	probe := func(path string) int { return lab.Get(theLab.CA.Client(), h.url+path).Status }
	equal(t, "probes", []int{probe("/healthz"), probe("/readyz"), h.get("/readyz").Status}, []int{200, 503, 503})

	s.door.Shut.Store(false)
	h.awaitReady().awaitMetric(`irsad_webhook_task_failing{task="service-accounts"} 0`)
	s.awaitRole("api", apiRole)
	equal(t, "a required pod that needs no role", s.try(requiredPod+podOf("plain")).Status, http.StatusCreated)

	for _, outage := range []*atomic.Bool{&s.door.Shut, &s.door.Hangs} {
		outage.Store(true)
		equal(t, "a role from the cache", roleIn(s.admit(requiredPod+plainPod)), apiRole)
		contains(t, s.must(http.MethodPost, "pods?dryRun=All", named(podOf("plain"))).Header.Get("Warning"), "this pod may lack its role")
		contains(t, s.try(requiredPod+podOf("plain")).Body, "denied the request", "irsad.dev/required is set")
		equal(t, "readiness", probe("/readyz"), http.StatusOK)
		outage.Store(false)
	}
	equal(t, "refusals", h.reviews("refused"), 2)
	equal(t, "exit status", h.Stop(), 0)
}

func TestLookupsDoNotQueueBehindSlowOnes(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, sharedCluster())
	h := s.withWebhook()
	const burst = 16
	s.door.Gathers.Store(burst)
	review := `{"request":{"uid":"u","namespace":"` + s.name + `","object":{"spec":{"serviceAccountName":"absent"}}}}`
	var group sync.WaitGroup
	for range burst {
		group.Go(func() {
			contains(t, lab.Post(theLab.CA.Client(), h.url+"/mutate/required", review).Body, `"allowed":true`)
		})
	}
	group.Wait()
}

func TestWarningsReachKubectl(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, sharedCluster())
	s.withWebhook()
	run := func(account string, args ...string) outcome {
		overrides := `{"spec":{"serviceAccountName":"` + account + `"}}`
		return outcome{s.cluster.Kubectl(append([]string{"run", "app", "-n", s.name, "--image=i", "--dry-run=server", "--overrides", overrides}, args...)...), t}.succeeds()
	}
	run("api").neverSays("Warning")
	s.account("typo", `eks.amazonaws.com/role-arn: "arn:aws-cn:iam::1111:role/a\nb\u001b"`)
	run("typo", "--env=AWS_ACCESS_KEY_ID=key", "--annotations=eks.amazonaws.com/skip-containers=sidecar").
		succeeds("Warning: irsad: the role", "is not of the form", `partition "aws-cn"`, `skip-containers names "sidecar"`, "wins over its role")
}

func TestRolesFromTheConfigMap(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, sharedCluster())
	s.account("web", "eks.amazonaws.com/audience: ignored")
	s.account("plain", "")
	const name, role = "configmaps/pod-identity-webhook", "arn:aws:iam::111122223333:role/mapped"
	write := func(text string) { s.must(http.MethodPatch, name, "data: {config: "+strconv.Quote(text)+"}") }
	good := fmt.Sprintf(`{"t*/web": {"RoleARN": %q, "TokenExpiration": 60}, "*/api": {"RoleARN": %[1]q}, "other-*/plain": {"RoleARN": %[1]q}}`, role)

	// A replica that starts on a broken one has no last good mappings, and must not pretend to.
	s.must(http.MethodPost, "configmaps", "{metadata: {name: pod-identity-webhook}, data: {config: '{'}}")
	h := s.withWebhook("--watch-config-map")
	contains(t, s.try(requiredPod+podOf("web")).Body, "denied the request", "mend the JSON")

	write(good)
	s.awaitRole("web", role)
	equal(t, "a mapped pod", summary(s.admit(podOf("web"))), "app: REGION AWS_ROLE_ARN="+role+" TOKEN MOUNT | aws-iam-token:sts.amazonaws.com:600:token")
	equal(t, "roles", []string{roleIn(s.admit(plainPod)), roleIn(s.admit(podOf("plain")))}, []string{apiRole, ""})

	for text, says := range map[string]string{`{"no-slash": {"RoleARN": "r"}}`: "must be NAMESPACE/NAME", `{"a/b": null}`: "has no RoleARN", "": "must be a JSON object"} {
		write(text)
		h.awaitLog(says).awaitMetric(`irsad_webhook_task_failing{task="mappings"} 1`)
		equal(t, "the role under "+text, roleIn(s.admit(requiredPod+podOf("web"))), role)
		contains(t, s.try(requiredPod+podOf("plain")).Body, "denied the request")
	}
	h.await("it records an Event", func() bool { return strings.Contains(s.must(http.MethodGet, "events", "").Body, "BrokenMappings") })

	s.must(http.MethodDelete, name, "")
	s.awaitRole("web", "")
	h.awaitMetric(`irsad_webhook_task_failing{task="mappings"} 0`)
}

func TestMissedPodsAreFound(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, newCluster(t))
	s.account("later", "")
	missed, later := s.create(plainPod), s.create(podOf("later"))
	s.create("metadata: {name: skipped, annotations: {eks.amazonaws.com/skip-containers: app}}\n" + plainPod)
	s.create("metadata: {name: opted-out, labels: {eks.amazonaws.com/skip-pod-identity-webhook: ''}}\n" + plainPod)
	s.must(http.MethodPatch, "pods/"+s.create(plainPod).Name+"/status", "status: {phase: Succeeded}")

	scanning := []string{"--no-scan=false", "--scan-interval=200ms"}
	replicas := []hook{s.withWebhook(scanning...), s.startWebhook(append(labCertificate(), scanning...)...)}
	s.create(plainPod)
	reported := func() (pods []string) {
		for _, event := range decode[corev1.EventList](t, s.must(http.MethodGet, "events?fieldSelector=reason=RoleNotInjected", "").Body).Items {
			contains(t, event.Message, apiRole, "Recreate the pod")
			pods = append(pods, string(event.InvolvedObject.UID))
		}
		return sorted(pods...)
	}
	expect := func(count string, pods ...corev1.Pod) {
		t.Helper()
		for _, h := range replicas {
			h.awaitMetric("irsad_webhook_pods_missing_role " + count)
		}
		for _, pod := range pods {
			replicas[0].await("it reports "+pod.Name, func() bool { return strings.Contains(fmt.Sprint(reported()), string(pod.UID)) })
		}
	}
	expect("1", missed)
	s.annotate("later", roleAnnotation)
	expect("2", later)
	s.must(http.MethodDelete, "pods/"+missed.Name, "")
	s.must(http.MethodDelete, "pods/"+later.Name, "")
	expect("0")
	equal(t, "pods with an Event", slices.Compact(reported()), sorted(string(missed.UID), string(later.UID)))
}

func TestBadReviewsLeaveTheServerServing(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, sharedCluster())
	h := s.withWebhook()
	for body, want := range map[string]int{"{": 400, `{"request":{"object":{"spec":7}}}`: 400, strings.Repeat("[", 1<<20): 400, strings.Repeat(",", 400_000): 413} {
		equal(t, fmt.Sprintf("the answer to %.20s", body), lab.Post(theLab.CA.Client(), h.url+"/mutate", body).Status, want)
	}
	odd := `{"request":{"uid":"u","namespace":"a/../..","object":{"spec":{"serviceAccountName":"../secrets/x","containers":[{"name":"c"}]}}}}`
	if answer := lab.Post(theLab.CA.Client(), h.url+"/mutate", odd); answer.Status != http.StatusOK || strings.Contains(answer.Body, "patch") {
		t.Errorf("got %v", answer)
	}
	equal(t, "the role", roleIn(s.admit(plainPod)), apiRole)
	equal(t, "invalid reviews", h.reviews("invalid"), 4)
}

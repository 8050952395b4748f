package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/tls/pki"
)

var testSettings = inject.Settings{AnnotationPrefix: "p", MountPath: "/aws", Audience: "sts", Region: "eu-west-1", Expiration: 86400, RegionalSTS: true}

// oneRole has a role for shop/api, and cannot read shop/unread.
type oneRole struct{ role inject.Role }

func (o oneRole) lookUp(_ context.Context, account kube.ObjectName) (inject.Role, bool, error) {
	if account.String() == "shop/unread" {
		return inject.Role{}, false, errors.New("no answer")
	}
	return o.role, account.String() == "shop/api", nil
}

func newTestReviewer() *reviewer {
	role, _ := testSettings.RoleOf(inject.Annotations{"p/role-arn": "arn:aws:iam::111122223333:role/api"})
	return &reviewer{settings: testSettings, roles: oneRole{role}, log: slog.New(slog.DiscardHandler), metrics: newMetrics("test", &pki.Serving{})}
}

func post(handler http.Handler, contentType string, body io.Reader) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/mutate", body)
	request.Header.Set("Content-Type", contentType)
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, request)
	return answer
}

func reviewOf(version, fields, labels, account string) string {
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/%s","request":{"uid":"u","namespace":"shop",%s
		"object":{"metadata":{"labels":{%s}},"spec":{"serviceAccountName":%q,"containers":[{"name":"c"}]}}}}`, version, fields, labels, account)
}

func TestVerdicts(t *testing.T) {
	const bare, required = `"response":{"uid":"u","allowed":true}}`, `"irsad.dev/required":"true"`
	for _, c := range []struct {
		isRequired bool
		body, want string
	}{
		{false, reviewOf("v1", `"operation":"CREATE",`, "", "api"), `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"u","allowed":true,"patch":"`},
		{true, reviewOf("v1beta1", "", "", "api"), `{"apiVersion":"admission.k8s.io/v1beta1","kind":"AdmissionReview","response":{"uid":"u","allowed":true,"patch":"`},
		{true, reviewOf("v1", "", "", "web"), bare},
		{true, reviewOf("v1", "", "", "../../secrets"), bare},
		{false, reviewOf("v1", `"operation":"UPDATE",`, "", "api"), bare},
		{false, reviewOf("v1", `"subResource":"binding",`, "", "api"), bare},
		{false, reviewOf("v1", `"kind":{"kind":"Deployment"},`, "", "api"), bare},
		{false, `{"request":{"uid":"u","object":null}}`, bare},
		{false, reviewOf("v1", "", required, "web"), "has no role; annotate that with p/role-arn"},
		{false, strings.Replace(reviewOf("v1", "", `"p/role-arn":"a"`, "web"), "labels", "annotations", 1), "means nothing on a pod"},
		{false, reviewOf("v1", "", "", "unread"), `"allowed":true,"warnings":["irsad: this pod may lack its role`},
		{true, reviewOf("v1", "", "", "unread"), `"allowed":false,"status":{"code":503,"message":"irsad.dev/required is set, and no answer`},
	} {
		answer := post(newTestReviewer().handler(c.isRequired), "application/json; charset=utf-8", strings.NewReader(c.body))
		if answer.Code != http.StatusOK || !strings.Contains(answer.Body.String(), c.want) {
			t.Errorf("%s: want %s, got %d %s", c.body, c.want, answer.Code, answer.Body)
		}
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestBadReviewsGetNoVerdict(t *testing.T) {
	handler, good := newTestReviewer().handler(false), reviewOf("v1", "", "", "api")
	for _, body := range []string{
		"", "null", "[]", "{}", `{"request":null}`, good[:len(good)-1], good + "x", reviewOf("v2", "", "", "api"),
		strings.Replace(good, `[{"name":"c"}]`, `{"name":"c"}`, 1), strings.Replace(good, `[{"name":"c"}]`, `[null]`, 1),
		`{"request":{"object":{"x":` + strings.Repeat("[", 1<<20),
		strings.Replace(good, `{"name":"c"}`, strings.Repeat(`{"name":"c"},`, 1000)+`{"name":"c"}`, 1),
	} {
		if answer := post(handler, "application/json", strings.NewReader(body)); answer.Code != http.StatusBadRequest {
			t.Errorf("%.200s: got %d %.200s", body, answer.Code, answer.Body)
		}
	}
	if answer := post(handler, "application/yaml", strings.NewReader(good)); answer.Code != http.StatusUnsupportedMediaType {
		t.Errorf("YAML: got %d", answer.Code)
	}
	for _, body := range []io.Reader{endless{}, strings.NewReader(good + strings.Repeat(" ", maxReview)), strings.NewReader(strings.Repeat("{},", 1<<20))} {
		if answer := post(handler, "application/json", body); answer.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("past the limit: got %d", answer.Code)
		}
	}
	if answer := post(handler, "application/json", strings.NewReader(good+strings.Repeat(" ", maxReview-len(good)))); answer.Code != http.StatusOK {
		t.Errorf("at the limit: got %d", answer.Code)
	}
}

func TestReviewWithTooManyHeadersIsRefused(t *testing.T) {
	for count, want := range map[int]int{maxHeaders: http.StatusOK, maxHeaders + 1: http.StatusRequestHeaderFieldsTooLarge} {
		answer, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(reviewOf("v1", "", "", "api")))
		for request.Header.Set("Content-Type", "application/json"); len(request.Header) < count; {
			request.Header.Set(fmt.Sprint("X-", len(request.Header)), "")
		}
		if newTestReviewer().handler(false)(answer, request); answer.Code != want {
			t.Errorf("%d headers: got %d, want %d", count, answer.Code, want)
		}
	}
}

func BenchmarkReview(b *testing.B) {
	variables := strings.Repeat(`{"name":"SOME_SETTING_OF_THE_APP","value":"a value of a usual length"},`, 19) + `{"name":"A"}`
	container := `{"name":"c","image":"registry.example.com/shop/api:1.2.3","env":[` + variables + `],"resources":{"limits":{"memory":"1Gi"}}}`
	body := strings.Replace(reviewOf("v1", "", "", "api"), `{"name":"c"}`, container+","+container+","+container, 1)
	handler := newTestReviewer().handler(false)
	for b.Loop() {
		if answer := post(handler, "application/json", strings.NewReader(body)); answer.Code != http.StatusOK {
			b.Fatal(answer.Body)
		}
	}
}

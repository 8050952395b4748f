package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
)

const (
	// maxReview has room for two objects of the 3 MiB that the API server takes.
	maxReview = 7 << 20
	// maxCommas bounds the items in a review, each of which takes far more memory than its three bytes.
	maxCommas = 300_000
)

var errTooLarge = errors.New("the review is past the limit of 7 MiB or of 300,000 commas")

// A review has the same form in v1 and v1beta1. Kubernetes's own type would have the pod parsed
// twice. The JSON library is a third of encoding/json's cost and, like Kubernetes, minds the case of names.
type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitempty"`
	Response   *response `json:"response,omitempty"`
}

type request struct {
	UID  string `json:"uid"`
	Kind struct {
		Kind string `json:"kind"`
	} `json:"kind"`
	SubResource string      `json:"subResource"`
	Operation   string      `json:"operation"`
	Namespace   string      `json:"namespace"`
	Object      *inject.Pod `json:"object"`
	OldObject   *inject.Pod `json:"oldObject"`
}

type response struct {
	UID       string   `json:"uid"`
	Allowed   bool     `json:"allowed"`
	Status    *status  `json:"status,omitempty"`
	Patch     []byte   `json:"patch,omitempty"`
	PatchType string   `json:"patchType,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

type status struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

type roleSource interface {
	lookUp(ctx context.Context, account kube.ObjectName) (role inject.Role, found bool, doubt error)
}

type reviewer struct {
	settings inject.Settings
	roles    roleSource
	log      *slog.Logger
	metrics  *metrics
}

// handler answers what it cannot read with an HTTP error and no verdict, so that the failure policy decides.
func (rv *reviewer) handler(required bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began, body := time.Now(), buffers.Get().(*bytes.Buffer)
		defer recycle(body)
		in, code, err := readReview(w, r, body)
		if err != nil {
			rv.metrics.reviews[invalid].Inc()
			rv.log.Debug("a review was not read", "from", r.RemoteAddr, "error", err.Error())
			http.Error(w, err.Error(), code)
			return
		}
		verdict, result := rv.judge(r.Context(), in.Request, required)
		verdict.UID = in.Request.UID
		rv.metrics.reviews[result].Inc()
		rv.metrics.reviewDuration.Observe(time.Since(began).Seconds())

		body.Reset()
		_ = json.MarshalWrite(body, review{APIVersion: in.APIVersion, Kind: "AdmissionReview", Response: &verdict}, jsontext.AllowInvalidUTF8(true)) // it always encodes
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
		_, _ = w.Write(body.Bytes()) // a caller that has left cannot be told
	}
}

func readReview(w http.ResponseWriter, r *http.Request, body *bytes.Buffer) (in review, code int, err error) {
	if mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); strings.TrimSpace(mediaType) != "application/json" {
		return in, http.StatusUnsupportedMediaType, errors.New("a review's Content-Type must be application/json")
	}
	if len(r.Header) > maxHeaders { // they would be held for as long as the body takes
		w.Header().Set("Connection", "close")
		return in, http.StatusRequestHeaderFieldsTooLarge, fmt.Errorf("a review may have %d headers at most", maxHeaders)
	}
	if r.ContentLength > maxReview {
		return in, http.StatusRequestEntityTooLarge, errTooLarge
	}
	err = receive(&arriving, w, r, body)
	if errors.As(err, new(*http.MaxBytesError)) || bytes.Count(body.Bytes(), []byte(",")) > maxCommas {
		return in, http.StatusRequestEntityTooLarge, errTooLarge
	}
	if err == nil {
		err = json.Unmarshal(body.Bytes(), &in, jsontext.AllowDuplicateNames(true)) // the API server sends none, and looking costs
	}
	switch in.APIVersion = cmp.Or(in.APIVersion, "admission.k8s.io/v1"); {
	case err != nil:
		err = fmt.Errorf("the body is not an AdmissionReview of a pod: %.300s", err.Error())
	case in.APIVersion != "admission.k8s.io/v1" && in.APIVersion != "admission.k8s.io/v1beta1":
		err = fmt.Errorf("the review's apiVersion is %.100q; send admission.k8s.io/v1 or v1beta1", in.APIVersion)
	case in.Request == nil:
		err = errors.New("the review has no request")
	case in.Request.Object != nil:
		err = in.Request.Object.Check()
	}
	return in, http.StatusBadRequest, err
}

func (r *request) isCreation() bool {
	return r.SubResource == "" && (r.Operation == "CREATE" || r.Operation == "")
}

func (r *request) isDebugging() bool {
	return r.SubResource == "ephemeralcontainers" && r.OldObject != nil
}

// account reports false for a request that is not to be touched, whatever the webhook is registered for.
func (r *request) account() (kube.ObjectName, bool) {
	if r.Object == nil || cmp.Or(r.Kind.Kind, "Pod") != "Pod" || !r.isCreation() && !r.isDebugging() {
		return kube.ObjectName{}, false
	}
	account := kube.ObjectName{Namespace: cmp.Or(r.Namespace, r.Object.Metadata.Namespace), Name: r.Object.ServiceAccount()}
	return account, account.Namespace != "" && account.Name != ""
}

func (rv *reviewer) judge(ctx context.Context, r *request, required bool) (response, outcome) {
	verdict, result := response{Allowed: true}, unchanged
	account, ok := r.account()
	if !ok {
		return verdict, result
	}
	role, found, doubt := rv.roles.lookUp(ctx, account)
	if found {
		mutation := rv.mutate(r, role)
		if verdict.Patch, verdict.Warnings = mutation.Patch, mutation.Warnings; mutation.Patch != nil {
			verdict.PatchType, result = "JSONPatch", injected
		}
	}

	switch {
	case doubt != nil && required:
		rv.log.Warn("a pod was refused", "service_account", account.String(), "error", doubt.Error())
		message := fmt.Sprintf("%s is set, and %v; try again", inject.RequiredLabel, doubt)
		return response{Status: &status{Code: http.StatusServiceUnavailable, Message: message}}, refused
	case doubt != nil:
		rv.log.Warn("a pod may lack its role", "service_account", account.String(), "error", doubt.Error())
		verdict.Warnings, result = append(verdict.Warnings, fmt.Sprintf("this pod may lack its role: %.200q", doubt)), doubted
	case !found:
		verdict.Warnings = rv.settings.WithoutRole(r.Object)
	}
	for i := range verdict.Warnings { // kubectl does not say whose they are
		verdict.Warnings[i] = "irsad: " + verdict.Warnings[i]
	}
	return verdict, result
}

func (rv *reviewer) mutate(r *request, role inject.Role) inject.Mutation {
	if r.isDebugging() {
		return rv.settings.Debug(r.Object, r.OldObject, role)
	}
	return rv.settings.Create(r.Object, role)
}

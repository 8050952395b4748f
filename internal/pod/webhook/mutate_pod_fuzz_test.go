package webhook

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// FuzzReview requires a refusal as a bad request, or an answer that the API server can read.
func FuzzReview(f *testing.F) {
	handler := newTestMutator().handler(failOpen)
	f.Add([]byte(reviewOf("v1", `"operation":"CREATE","kind":{"kind":"Pod"},`, `"irsad.dev/required":"true"`, "api")))
	f.Add([]byte(reviewOf("v1beta1", `"operation":"UPDATE","subResource":"ephemeralcontainers","oldObject":{},`, "", "unread")))
	f.Fuzz(func(t *testing.T, body []byte) {
		answer := post(handler, "application/json", bytes.NewReader(body))
		if answer.Code == http.StatusBadRequest {
			return
		}
		var review admissionv1.AdmissionReview
		err := json.Unmarshal(answer.Body.Bytes(), &review)
		if answer.Code != http.StatusOK || err != nil || review.Response == nil || !json.Valid(body) {
			t.Fatalf("got %d %s: %v", answer.Code, answer.Body, err)
		}
		if patch := review.Response.Patch; patch != nil && (!json.Valid(patch) || !review.Response.Allowed) {
			t.Fatalf("the patch is %s", patch)
		}
	})
}

package lab

import (
	"bytes"
	"context"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/irsad/irsad/e2e/sts"
)

// A Call is a request to AWS, in IAM's terms.
type Call struct {
	Action, Resource string
	// Implied are further actions that AWS requires for this request.
	Implied []string
	Header  http.Header
	Body    string
}

func (c Call) String() string { return c.Action + " " + c.Resource }

// IsRead reports whether the call changes nothing.
func (c Call) IsRead() bool {
	_, operation, _ := strings.Cut(c.Action, ":")
	return strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List") || operation == "AssumeRole"
}

// Refuse answers with an error in the form of the call's service.
func (c Call) Refuse(w http.ResponseWriter, status int, code, message string) {
	body := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", code, html.EscapeString(message))
	if !strings.HasPrefix(c.Action, "s3:") {
		body = "<ErrorResponse>" + body + "</ErrorResponse>"
	}
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

// An exchange is one request on its way to moto.
type exchange struct {
	Call
	w    http.ResponseWriter
	r    *http.Request
	body []byte
	// policy is the caller's identity policy, or "" if it may do anything.
	policy string
}

func (e *exchange) deny(message string) { e.Refuse(e.w, http.StatusForbidden, "AccessDenied", message) }

func (e *exchange) may(action, resource string) bool {
	return e.policy == "" || action == "sts:GetCallerIdentity" || sts.Allows(e.policy, action, resource)
}

func (e *exchange) reply(answer Answer) {
	maps.Copy(e.w.Header(), answer.Header)
	e.w.Header().Del("Connection")
	e.w.WriteHeader(answer.Status)
	fmt.Fprint(e.w, answer.Body)
}

// front is AWS's door. It adds to moto what AWS enforces and moto does not.
func (a *Account) front(w http.ResponseWriter, r *http.Request) {
	a = a.named(r.Header.Get("Authorization"))
	e := &exchange{w: w, r: r}
	var err error
	if e.body, err = io.ReadAll(r.Body); err != nil {
		return
	}
	var answer func()
	switch service, _, _ := strings.Cut(r.Host, "."); {
	case !awsHost.MatchString(r.Host):
		e.Call, answer = Call{Action: "s3:GetObject", Resource: r.Host + r.URL.Path}, func() { a.answerEdge(e) }
	case service == "iam" || service == "sts":
		form, _ := url.ParseQuery(string(e.body))
		e.Call, answer = a.queryCall(service, form), func() { a.answerQuery(e, form) }
	case service == "cloudfront":
		call, id := a.cloudFrontCall(r)
		e.Call, answer = call, func() { a.answerCloudFront(e, id) }
	default:
		target := parseS3(r.Host, r.URL.Path)
		e.Call, answer = target.call(r, e.body), func() { a.answerS3(e, target) }
	}
	if a.IgnoresConditions.Load() {
		r.Header.Del("If-Match")
		r.Header.Del("If-None-Match")
	}
	if !a.admit(e) {
		return
	}

	name, saboteur := e.String(), a.Saboteur.Load()
	if signature := r.Header.Get("Authorization"); signature == "" {
		name = "anonymous " + name
	} else if strings.Contains(signature, adminKey) {
		saboteur = nil
	}
	saboteur.handle(name, w, r, e.refuseWith, func(w http.ResponseWriter) {
		e.w = w
		answer()
	})
}

func (e *exchange) refuseWith(fault Fault) {
	switch {
	case fault == ServerError:
		e.Refuse(e.w, http.StatusInternalServerError, "InternalError", "We encountered an internal error. Please try again.")
	case fault == ExpiredCredentials:
		e.Refuse(e.w, http.StatusForbidden, "ExpiredToken", "The security token included in the request is expired")
	case strings.HasPrefix(e.Action, "s3:"):
		e.Refuse(e.w, http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate.")
	default:
		e.Refuse(e.w, http.StatusBadRequest, "Throttling", "Rate exceeded")
	}
}

// admit records a child's call, and holds it to the child's policy.
func (a *Account) admit(e *exchange) bool {
	if !strings.Contains(e.r.Header.Get("Authorization"), UserKey) {
		return true
	}
	e.Header, e.Body = e.r.Header, string(e.body)
	a.mu.Lock()
	a.calls, e.policy = append(a.calls, e.Call), a.policy
	intercept := a.intercept
	a.mu.Unlock()

	if intercept != nil && intercept(e.Call, e.w, e.r) {
		return false
	}
	for _, action := range append([]string{e.Action}, e.Implied...) {
		if !e.may(action, e.Resource) {
			e.deny("Access Denied")
			return false
		}
	}
	return true
}

// toMoto sends a request as one of an account's.
func (l *Lab) toMoto(ctx context.Context, accountID, method, host, uri string, header http.Header, body []byte) Answer {
	request := must(http.NewRequestWithContext(context.WithoutCancel(ctx), method, "http://"+l.moto()+uri, bytes.NewReader(body)))
	request.Host, request.Header = host, header.Clone()
	request.Header.Set("X-Moto-Account-Id", accountID)
	request.Header.Del("Expect")
	return send(Direct, request)
}

func (a *Account) forward(e *exchange, accountID string) Answer {
	return a.lab.toMoto(e.r.Context(), accountID, e.r.Method, e.r.Host, e.r.RequestURI, e.r.Header, e.body)
}

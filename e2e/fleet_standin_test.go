package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// quickWorld is S3, STS, IAM and the workload clusters, in memory and with no checks, so
// that a benchmark measures irsad. The tests use the lab's strict ones.
type quickWorld struct {
	writes atomic.Int64

	mu sync.Mutex
	// stored holds objects, providers, the bucket's settings and ConfigMaps, each by its address.
	stored map[string]string
	// jwks is each workload cluster's, by its bearer token.
	jwks map[string]string
}

func (q *quickWorld) get(address string) (string, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	content, exists := q.stored[address]
	return content, exists
}

func (q *quickWorld) count(prefix, suffix string) (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for address := range q.stored {
		if strings.HasPrefix(address, prefix) && strings.HasSuffix(address, suffix) {
			n++
		}
	}
	return n
}

func (q *quickWorld) put(address, content string) {
	q.writes.Add(1)
	q.stored[address] = content
}

func refuseXML(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (q *quickWorld) serveAWS(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.Host, ".s3.") {
		q.serveS3(w, r)
		return
	}
	action := r.FormValue("Action")
	q.mu.Lock()
	defer q.mu.Unlock()
	var result string
	switch action {
	case "GetCallerIdentity":
		result = "<Arn>arn:aws:iam::111122223333:role/irsad</Arn><Account>111122223333</Account>"
	case "CreateOpenIDConnectProvider":
		state := "<ClientIDList><member>" + r.FormValue("ClientIDList.member.1") + "</member></ClientIDList><ThumbprintList><member>" + r.FormValue("ThumbprintList.member.1") + "</member></ThumbprintList><Tags>"
		for i := 1; r.Form.Has(fmt.Sprintf("Tags.member.%d.Key", i)); i++ {
			state += fmt.Sprintf("<member><Key>%s</Key><Value>%s</Value></member>", r.FormValue(fmt.Sprintf("Tags.member.%d.Key", i)), r.FormValue(fmt.Sprintf("Tags.member.%d.Value", i)))
		}
		q.put("arn:aws:iam::111122223333:oidc-provider/"+strings.TrimPrefix(r.FormValue("Url"), "https://"), state+"</Tags>")
	case "GetOpenIDConnectProvider":
		if result = q.stored[r.FormValue("OpenIDConnectProviderArn")]; result == "" {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, "<ErrorResponse><Error><Code>NoSuchEntity</Code></Error></ErrorResponse>")
			return
		}
	case "ListOpenIDConnectProviders":
	default:
		q.writes.Add(1)
	}
	fmt.Fprintf(w, "<%sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, result)
}

func (q *quickWorld) serveS3(w http.ResponseWriter, r *http.Request) {
	body := string(must(io.ReadAll(r.Body)))
	address, missing := "s3:"+r.URL.Path, "NoSuchKey"
	for setting, code := range map[string]string{"policy": "NoSuchBucketPolicy", "publicAccessBlock": "NoSuchPublicAccessBlockConfiguration", "tagging": "NoSuchTagSet"} {
		if r.URL.Query().Has(setting) {
			address, missing = setting, code
		}
	}
	q.mu.Lock()
	content, exists := q.stored[address]
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content)))
	isStale := r.Header.Get("If-None-Match") != "" && exists || r.Header.Get("If-Match") != "" && r.Header.Get("If-Match") != etag
	if r.Method == http.MethodPut && !isStale {
		q.put(address, body)
	}
	q.mu.Unlock()
	switch {
	case isStale:
		refuseXML(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
	case !exists:
		refuseXML(w, http.StatusNotFound, missing)
	default:
		w.Header().Set("ETag", etag)
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprint(w, content)
	}
}

// serveWorkloads announces no replicas and signs no tokens.
func (q *quickWorld) serveWorkloads(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	body := string(must(io.ReadAll(r.Body)))
	w.Header().Set("Content-Type", "application/json")
	q.mu.Lock()
	defer q.mu.Unlock()
	configMap := "configmap:" + token
	switch path := r.URL.Path; {
	case path == "/openid/v1/jwks":
		fmt.Fprint(w, q.jwks[token])
	case path == "/"+discoveryKey:
		fmt.Fprintf(w, `{"issuer":%s}`, must(json.Marshal(token)))
	case path == "/api/v1/namespaces/kube-system":
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"kube-system","uid":"%x"}}`, sha256.Sum256([]byte(token)))
	case strings.Contains(path, "/configmaps") && r.Method != http.MethodGet:
		q.put(configMap, body)
		fmt.Fprint(w, body)
	case strings.Contains(path, "/configmaps") && q.stored[configMap] != "":
		fmt.Fprint(w, q.stored[configMap])
	default:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404}`)
	}
}

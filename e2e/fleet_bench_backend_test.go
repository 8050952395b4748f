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

// A memoryBackend is S3, STS, IAM and the workload clusters, in memory and with no checks, so that a benchmark measures
// irsad alone. The tests use the lab's strict servers.
type memoryBackend struct {
	writes atomic.Int64

	mu sync.Mutex
	// stored holds objects, providers, the bucket's settings and ConfigMaps, each by its address.
	stored map[string]string
	// jwks maps a workload cluster's bearer token to its JWKS.
	jwks map[string]string
}

func (backend *memoryBackend) get(address string) (string, bool) {
	backend.mu.Lock()
	defer backend.mu.Unlock()
	content, exists := backend.stored[address]
	return content, exists
}

func (backend *memoryBackend) count(prefix, suffix string) (n int) {
	backend.mu.Lock()
	defer backend.mu.Unlock()
	for address := range backend.stored {
		if strings.HasPrefix(address, prefix) && strings.HasSuffix(address, suffix) {
			n++
		}
	}
	return n
}

func (backend *memoryBackend) put(address, content string) {
	backend.writes.Add(1)
	backend.stored[address] = content
}

func refuseXML(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (backend *memoryBackend) serveAWS(w http.ResponseWriter, r *http.Request) {
	if strings.Contains(r.Host, ".s3.") {
		backend.serveS3(w, r)
		return
	}
	action := r.FormValue("Action")
	backend.mu.Lock()
	defer backend.mu.Unlock()
	var result string
	switch action {
	case "GetCallerIdentity":
		result = "<Arn>arn:aws:iam::111122223333:role/irsad</Arn><Account>111122223333</Account>"
	case "CreateOpenIDConnectProvider":
		state := "<ClientIDList><member>" + r.FormValue("ClientIDList.member.1") + "</member></ClientIDList><ThumbprintList><member>" +
			r.FormValue("ThumbprintList.member.1") + "</member></ThumbprintList><Tags>"
		for i := 1; r.Form.Has(fmt.Sprintf("Tags.member.%d.Key", i)); i++ {
			state += fmt.Sprintf("<member><Key>%s</Key><Value>%s</Value></member>",
				r.FormValue(fmt.Sprintf("Tags.member.%d.Key", i)), r.FormValue(fmt.Sprintf("Tags.member.%d.Value", i)))
		}
		backend.put("arn:aws:iam::111122223333:oidc-provider/"+strings.TrimPrefix(r.FormValue("Url"), "https://"), state+"</Tags>")
	case "GetOpenIDConnectProvider":
		result = backend.stored[r.FormValue("OpenIDConnectProviderArn")]
		if result == "" {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, "<ErrorResponse><Error><Code>NoSuchEntity</Code></Error></ErrorResponse>")
			return
		}
	case "ListOpenIDConnectProviders":
	default:
		backend.writes.Add(1)
	}
	fmt.Fprintf(w, "<%sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, result)
}

func (backend *memoryBackend) serveS3(w http.ResponseWriter, r *http.Request) {
	body := string(must(io.ReadAll(r.Body)))
	address, missing := "s3:"+r.URL.Path, "NoSuchKey"
	for setting, code := range map[string]string{
		"policy": "NoSuchBucketPolicy", "publicAccessBlock": "NoSuchPublicAccessBlockConfiguration", "tagging": "NoSuchTagSet",
	} {
		if r.URL.Query().Has(setting) {
			address, missing = setting, code
		}
	}
	backend.mu.Lock()
	content, exists := backend.stored[address]
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content)))
	isStale := r.Header.Get("If-None-Match") != "" && exists || r.Header.Get("If-Match") != "" && r.Header.Get("If-Match") != etag
	if r.Method == http.MethodPut && !isStale {
		backend.put(address, body)
	}
	backend.mu.Unlock()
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

// serveWorkloads answers as the workload clusters' API servers. They list no replicas and sign no tokens.
func (backend *memoryBackend) serveWorkloads(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	body := string(must(io.ReadAll(r.Body)))
	w.Header().Set("Content-Type", "application/json")
	backend.mu.Lock()
	defer backend.mu.Unlock()
	configMap := "configmap:" + token
	path := r.URL.Path
	switch {
	case path == "/openid/v1/jwks":
		fmt.Fprint(w, backend.jwks[token])
	case path == "/"+discoveryKey:
		fmt.Fprintf(w, `{"issuer":%s}`, must(json.Marshal(token)))
	case path == "/api/v1/namespaces/kube-system":
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"kube-system","uid":"%x"}}`, sha256.Sum256([]byte(token)))
	case strings.Contains(path, "/configmaps") && r.Method != http.MethodGet:
		backend.put(configMap, body)
		fmt.Fprint(w, body)
	case strings.Contains(path, "/configmaps") && backend.stored[configMap] != "":
		fmt.Fprint(w, backend.stored[configMap])
	default:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404}`)
	}
}

package capi

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/client"
)

const (
	awsAPI      = "/apis/infrastructure.cluster.x-k8s.io/v1beta2/"
	controllers = awsAPI + "awsclustercontrolleridentities/"
	roles       = awsAPI + "awsclusterroleidentities/"
	statics     = awsAPI + "awsclusterstaticidentities/"

	toAll = `"allowedNamespaces":{}`
	// The values are AKIA, secret and token.
	staticKeys = `{"data":{"AccessKeyID":"QUtJQQ==","SecretAccessKey":"c2VjcmV0","SessionToken":"dG9rZW4="}}`
)

// managementWith returns a management cluster that answers each URL path with the JSON that objects has for it.
func managementWith(t *testing.T, objects map[string]string) *Management {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if object, exists := objects[r.URL.Path]; exists {
			fmt.Fprint(w, object)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(ca, certificate, 0o600); err != nil {
		t.Fatal(err)
	}
	cluster, err := client.Connect(client.Options{Server: server.URL, CertificateAuthority: ca, Token: "token", Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return &Management{Client: cluster, ProviderNamespace: "capa-system"}
}

func spec(members ...string) string { return `{"spec":{` + strings.Join(members, ",") + `}}` }

func sourceRef(kind, name string) string {
	return fmt.Sprintf(`"sourceIdentityRef":{"kind":%q,"name":%q}`, kind, name)
}

// errorMatches reports whether err contains text. If text is "", it reports whether err is nil.
func errorMatches(err error, text string) bool {
	if text == "" {
		return err == nil
	}
	return err != nil && strings.Contains(err.Error(), text)
}

func TestAllowedNamespaces(t *testing.T) {
	const refused = "is not allowed in the namespace shop"
	for allowed, refusal := range map[string]string{
		`null`:                            refused,
		`{}`:                              "",
		`{"list":null,"selector":{}}`:     "",
		`{"list":[]}`:                     refused,
		`{"selector":{"matchLabels":{}}}`: refused,
		`{"list":["bank","shop"]}`:        "",
		`{"list":["bank","shops"],"selector":{}}`:                                refused,
		`{"selector":{"matchLabels":{"tier":"prod"}}}`:                           "",
		`{"selector":{"matchLabels":{"tier":"prod","pci":"yes"}}}`:               refused,
		`{"list":["bank"],"selector":{"matchLabels":{"tier":"prod"}}}`:           "",
		`{"list":["shop"],"selector":{"matchLabels":{"tier":"test"}}}`:           "",
		`{"selector":{"matchExpressions":[{"key":"tier","operator":"Exists"}]}}`: "",
		`{"selector":{"matchExpressions":[{"key":"pci","operator":"Exists"}]}}`:  refused,
		`{"selector":{"matchExpressions":[{"key":"tier","operator":"Near"}]}}`:   "not a valid label selector operator",
	} {
		identity := spec(`"roleARN":"role"`, `"secretRef":"keys"`, `"allowedNamespaces":`+allowed)
		m := managementWith(t, map[string]string{
			controllers + "default": identity, roles + "default": identity, statics + "default": identity,
			"/api/v1/namespaces/shop":                     `{"metadata":{"labels":{"tier":"prod"}}}`,
			"/api/v1/namespaces/capa-system/secrets/keys": staticKeys,
		})
		for _, kind := range []string{controllerKind, roleKind, staticKind} {
			if _, err := m.Route(t.Context(), kind+"/default", "shop"); !errorMatches(err, refusal) {
				t.Errorf("%s with %s: got %v, want %q", kind, allowed, err, refusal)
			}
			if _, err := m.Route(t.Context(), kind+"/default", ""); err != nil {
				t.Errorf("%s with %s, for a teardown: %v", kind, allowed, err)
			}
		}
	}
}

func TestRoute(t *testing.T) {
	const (
		toOthers   = `"allowedNamespaces":{"list":["bank"]}`
		bySelector = `"allowedNamespaces":{"selector":{"matchExpressions":[{"key":"pci","operator":"DoesNotExist"}]}}`
		spokeRole  = `"roleARN":"spoke","externalID":"id","inlinePolicy":"{}","policyARNs":["narrow"]`
	)
	spoke := session.AssumedRole{RoleARN: "spoke", ExternalID: "id", Policy: "{}", PolicyARNs: []string{"narrow"}}
	m := managementWith(t, map[string]string{ //nolint:gosec // These are paths and made-up keys.
		"/api/v1/namespaces/capa-system/secrets/keys":  staticKeys,
		"/api/v1/namespaces/capa-system/secrets/empty": `{"data":{}}`,
		"/api/v1/namespaces/shop/secrets/tenants":      staticKeys,

		controllers + "default": spec(toAll),
		statics + "keys":        spec(toAll, `"secretRef":"keys"`),
		statics + "empty":       spec(toAll, `"secretRef":"empty"`),
		statics + "tenants":     spec(toAll, `"secretRef":"tenants"`),
		statics + "banks":       spec(toOthers, `"secretRef":"keys"`),
		roles + "alone":         spec(toAll, `"roleARN":"alone"`),
		roles + "hub":           spec(toAll, `"roleARN":"hub"`, sourceRef(controllerKind, "default")),
		roles + "spoke":         spec(toAll, spokeRole, sourceRef(roleKind, "hub")),
		roles + "from-keys":     spec(toAll, `"roleARN":"far"`, sourceRef(staticKind, "keys")),
		roles + "from-banks":    spec(toAll, `"roleARN":"far"`, sourceRef(staticKind, "banks")),
		roles + "orphan":        spec(toAll, `"roleARN":"far"`, sourceRef(roleKind, "gone")),
		roles + "loop":          spec(toAll, `"roleARN":"loop"`, sourceRef(roleKind, "loop")),
		roles + "by-selector":   spec(bySelector, `"roleARN":"far"`),

		strings.Replace(roles, "v1beta2", "v1beta1", 1) + "older": spec(toAll, `"roleARN":"older"`),
	})
	through := func(hops ...session.AssumedRole) session.RoleChain { return session.RoleChain{Roles: hops} }
	withKeys := func(hops ...session.AssumedRole) session.RoleChain {
		return session.RoleChain{AccessKeyID: "AKIA", SecretAccessKey: "secret", SessionToken: "token", Roles: hops}
	}
	for identity, want := range map[string]struct {
		route   session.RoleChain
		refusal string
	}{
		OwnIdentity:                 {},
		controllerKind + "/default": {},
		staticKind + "/keys":        {route: withKeys()},
		roleKind + "/alone":         {route: through(session.AssumedRole{RoleARN: "alone"})},
		roleKind + "/older":         {route: through(session.AssumedRole{RoleARN: "older"})},
		roleKind + "/spoke":         {route: through(session.AssumedRole{RoleARN: "hub"}, spoke)},
		roleKind + "/from-keys":     {route: withKeys(session.AssumedRole{RoleARN: "far"})},

		roleKind + "/from-banks":  {refusal: staticKind + "/banks is not allowed in the namespace shop"},
		roleKind + "/by-selector": {refusal: "the namespace shop cannot be read"},
		roleKind + "/orphan":      {refusal: roleKind + "/gone does not exist"},
		roleKind + "/loop":        {refusal: "for a loop"},
		roleKind + "/../alone":    {refusal: "not a valid name"},
		staticKind + "/empty":     {refusal: "capa-system/empty is missing, or has no AccessKeyID"},
		staticKind + "/tenants":   {refusal: "capa-system/tenants is missing"},
		"Secret/keys":             {refusal: "unknown kind"},
		"/" + OwnIdentity:         {refusal: "unknown kind"},
	} {
		route, err := m.Route(t.Context(), identity, "shop")
		if !errorMatches(err, want.refusal) || !reflect.DeepEqual(route, want.route) {
			t.Errorf("%s: got %+v, %v; want %+v", identity, route, err, want)
		}
	}
}

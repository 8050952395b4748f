package inject

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/internal/testkeys"
)

// What pods get is tested through a real API server, in e2e.

const testARN = "arn:aws:iam::111122223333:role/api"

var testSettings = Settings{AnnotationPrefix: "p", MountPath: "/aws", Audience: "sts", Region: "eu-west-1", Expiration: 86400, RegionalSTS: true}

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func parsePod(document []byte) *Pod {
	pod := &Pod{}
	if err := json.Unmarshal(document, pod); err != nil {
		panic(err)
	}
	return pod
}

func fromYAML(text string) []byte { return testkeys.Must(yaml.YAMLToJSON([]byte(text))) }

func apply(document []byte, m Mutation) []byte {
	if m.Patch == nil {
		return document
	}
	return testkeys.Must(testkeys.Must(jsonpatch.DecodePatch(m.Patch)).Apply(document))
}

func roleWith(annotations Annotations) Role {
	if annotations["p/role-arn"] == "" {
		annotations["p/role-arn"] = testARN
	}
	role, _ := testSettings.RoleOf(annotations)
	return role
}

func TestWarnings(t *testing.T) {
	const plain = "spec: {containers: [{name: app}]}"
	withEnv := func(env string) string { return "spec: {containers: [{name: app, env: [" + env + "]}]}" }
	for _, c := range []struct {
		account Annotations
		pod     string
		want    string
	}{
		{Annotations{}, plain, ""},
		{Annotations{"p/role-arn": " arn:aws:iam::111122223333:role/a/b/c\n"}, plain, ""},
		{Annotations{"p/role-arn": "arn:aws:iam::1111:role/api"}, plain, "is not of the form"},
		{Annotations{"p/role-arn": "arn:aws:iam::111122223333:user/a\nb"}, plain, `user/a\nb"`},
		{Annotations{"p/role-arn": "arn:aws-cn:iam::111122223333:role/api"}, plain, `partition "aws-cn", but its region eu-west-1 is in aws`},
		{Annotations{"p/role-arn": "arn:aws-cn:iam::111122223333:role/api", "irsad.dev/region": "cn-north-1"}, plain, ""},
		{Annotations{"p/role-arn": "arn:aws-iso:iam::111122223333:role/api", "p/region": "us-iso-east-1"}, plain, ""},
		{Annotations{}, withEnv("{name: AWS_REGION, value: us-gov-west-1}"), "is in aws-us-gov"},
		{Annotations{}, withEnv("{name: AWS_REGION, value: $(REGION)}"), ""},
		{Annotations{"p/audience": ""}, plain, "audience is empty"},
		{Annotations{"p/token-expiration": "1h"}, plain, `the ServiceAccount's token-expiration "1h" is ignored`},
		{Annotations{"p/token-expiration": "4294967297"}, plain, "is ignored"},
		{Annotations{"p/sts-regional-endpoints": "regional"}, plain, "write true or false"},
		{Annotations{}, "metadata: {annotations: {p/region: Ireland}}\n" + plain, `the pod's region "Ireland" is ignored`},
		{Annotations{}, "metadata: {annotations: {p/skip-containers: ap}}\n" + plain, `skip-containers names "ap"`},
		{Annotations{}, "metadata: {annotations: {p/include-containers: 'app, side'}}\n" + plain, `include-containers names "side"`},
		{Annotations{}, withEnv("{name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: s, key: k}}}"), "wins over its role"},
		{Annotations{}, withEnv("{name: AWS_ACCESS_KEY_ID, value: ''}"), ""},
		{Annotations{}, "metadata: {annotations: {p/skip-containers: app}}\n" + withEnv("{name: AWS_ACCESS_KEY_ID, value: x}"), ""},
		{Annotations{}, withEnv("{name: AWS_ROLE_ARN, value: x}"), "set both or neither"},
		{Annotations{}, "spec: {containers: [{name: app, volumeMounts: [{name: own, mountPath: /aws/}]}]}", `mounts the volume "own"`},
	} {
		got := testSettings.Create(parsePod(fromYAML(c.pod)), roleWith(c.account)).Warnings
		if len(got) != min(1, len(c.want)) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%v, %s: want the one warning %q, got %q", c.account, c.pod, c.want, got)
		}
	}
}

func TestOnePodsWarningsDoNotReachAnother(t *testing.T) {
	role := roleWith(Annotations{"p/role-arn": "a", "p/audience": "", "p/token-expiration": "x"})
	warningsWith := func(name string) []string {
		return testSettings.Create(parsePod(fromYAML("metadata: {annotations: {p/skip-containers: "+name+"}}")), role).Warnings
	}
	first, _ := warningsWith("first"), warningsWith("second")
	if len(first) != 4 || !strings.Contains(first[3], "first") {
		t.Errorf("got %q", first)
	}
	if many := warningsWith("'a b c d e f g h i j k l'"); len(many) != maxWarnings {
		t.Errorf("got %d warnings", len(many))
	}
}

func TestComposedRole(t *testing.T) {
	s := testSettings
	s.Region, s.ComposeInAccount = "cn-north-1", "111122223333"
	for given, want := range map[string]string{"team/api": "arn:aws-cn:iam::111122223333:role/team/api", testARN: testARN} {
		if role, _ := s.RoleOf(Annotations{"p/role-arn": given}); role.ARN != want {
			t.Errorf("%s: got %s", given, role.ARN)
		}
	}
}

func TestLacking(t *testing.T) {
	document := fromYAML(`
metadata: {annotations: {p/skip-containers: skipped}}
spec:
  initContainers: [{name: init}]
  containers: [{name: app}, {name: skipped}, {name: own, env: [{name: AWS_ROLE_ARN}]}, {name: unmounted, env: [{name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /aws/token}]}]`)
	if diff := cmp.Diff([]string{"init", "app", "unmounted"}, testSettings.Lacking(parsePod(document))); diff != "" {
		t.Error(diff)
	}
	served := parsePod(apply(document, testSettings.Create(parsePod(document), roleWith(Annotations{}))))
	if lacking := testSettings.Lacking(served); lacking != nil {
		t.Errorf("after injection, %v lack the role", lacking)
	}
}

func TestEscapedVariableCounts(t *testing.T) {
	if lacking := testSettings.Lacking(parsePod([]byte(`{"spec":{"containers":[{"name":"c","env":[{"name":"\u0041WS_ROLE_ARN"}]}]}}`))); lacking != nil {
		t.Errorf("%v lack the role", lacking)
	}
}

func TestPodsThatAreLeftAlone(t *testing.T) {
	for pod, want := range map[string]string{
		"spec: {serviceAccountName: api}":                          "api",
		"spec: {}":                                                 "default",
		"metadata: {labels: {" + SkipLabel + ": ''}}":              "",
		"metadata: {annotations: {" + mirrorAnnotation + ": abc}}": "",
	} {
		if got := parsePod(fromYAML(pod)).ServiceAccount(); got != want {
			t.Errorf("%s: got %q", pod, got)
		}
	}
}

func TestMappings(t *testing.T) {
	entry := func(key, role string) string {
		return `"` + key + `": {"rolearn": "arn:aws:iam::111122223333:role/` + role + `"}`
	}
	object := func(entries ...string) string { return "{" + strings.Join(entries, ",\r\n") + "}" }
	rolesIn := func(m Mappings) (roles []string) {
		for _, namespace := range []string{"shop", "test-eu-1", "test-us", "other"} {
			role, _ := m.Role(namespace, "api")
			roles = append(roles, strings.TrimPrefix(role.ARN, "arn:aws:iam::111122223333:role/"))
		}
		return roles
	}
	good, err := testSettings.ReadMappings("\ufeff# roles\r\n"+object(entry("*/api", "any"), entry("test-*/api", "test"), entry("test-eu-?/api", "eu"), entry(" shop/api", "shop")), Mappings{})
	last := []string{"shop", "eu", "test", "any"}
	if _, hasOther := good.Role("shop", "web"); err != nil || hasOther || !slices.Equal(rolesIn(good), last) {
		t.Fatalf("got %v, %v", rolesIn(good), err)
	}
	if role, _ := good.Role("shop", "api"); role.terms.Value() != (terms{audience: "sts", region: "eu-west-1", expiration: 86400}) {
		t.Errorf("got %+v", role)
	}

	misspelt, _ := testkeys.Must(testSettings.ReadMappings(`{"a/b": {"RoleARN": "`+testARN+`", "TokenExpiraton": 700}}`, Mappings{})).Role("a", "b")
	if !strings.Contains(misspelt.terms.Value().warnings, `"TokenExpiraton"`) {
		t.Errorf("got %+v", misspelt.terms.Value())
	}

	for _, c := range []struct {
		text, refusal string
		want          []string
	}{
		{"{}", "", []string{"", "", "", ""}},
		{object(entry("*/api", "any"), `"shop/api": {"RoleARN": ""}`), "", []string{"", "any", "any", "any"}},
		{`{"other/api": {"RoleARN": "x", "TokenExpiration": "3600"}}`, "as a number", []string{"shop", "eu", "test", ""}},
		{"", "must be a JSON object", last},
		{"null", "must be a JSON object", last},
		{"shop/api:\n  RoleARN: x", "must be a JSON object", last},
		{"{\n" + entry("shop/api", "new") + ",\n}", "line 3", last},
		{`{"shop/api": null}`, "has no RoleARN", last},
		{`{"shop/api": {"RoleARN": "x", "TokenExpiration": "1h"}}`, "TokenExpiration as a number", last},
		{`{"shop/api": {"RoleARN": "x", "TokenExpiration": 4294967297}}`, "past the limit", last},
		{object(entry("shop/*", "new")), "in the namespace only", last},
		{object(entry("shop-api", "new"), entry("other/api", "new")), `"shop-api" must be NAMESPACE/NAME`, []string{"shop", "eu", "test", "new"}},
	} {
		got, err := testSettings.ReadMappings(c.text, good)
		if !slices.Equal(rolesIn(got), c.want) || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, %v", c.text, rolesIn(got), err)
		}
	}
}

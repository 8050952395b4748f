package role

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

const cleanPolicy = `{
  "Version": "2012-10-17",
  "Statement": [
    {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}
  ]
}
`

func readBoth(t *testing.T, roles, policy string) ([]Spec, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"roles.yaml": roles, "uploads.json": policy} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Request{Files: []string{"roles.yaml"}}.Specs()
}

func parseFile(data []byte) ([]Spec, error) {
	reader := newFileReader(Cluster{})
	reader.parse("roles.yaml", data, func(*Spec) error { return nil })
	return reader.result()
}

func TestDocumentedFileReadsAlikeHoweverSaved(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", "tasks", "roles.md"))
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	clean, err := readBoth(t, example, cleanPolicy)
	if err != nil {
		t.Fatal(err)
	}
	const inline = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"ses:SendEmail","Resource":"*"}]}`
	if clean[0].name != "shop.api" || clean[0].permissions.Inline[0].Name != "uploads" || clean[1].permissions.Inline[0].Document != inline {
		t.Errorf("read %+v", clean)
	}
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll("# mine\n"+text, "\n", "\r\n") }
	saved, err := readBoth(t, windows(example), windows(cleanPolicy))
	for i := range saved {
		saved[i].origin = clean[i].origin // The comment has moved each role down a line.
	}
	if err != nil || !reflect.DeepEqual(saved, clean) {
		t.Errorf("got %+v, %v", saved, err)
	}
}

func TestAnchorsShareSettings(t *testing.T) {
	specs, err := readBoth(t, "roles:\n- &a {service-account: a/a, path: k8s, tag: {id: 007}}\n- {<<: *a, service-account: b/b}\n", "")
	if err != nil || specs[1].name != "b.b" || specs[1].path != "/k8s/" || specs[1].tags[0].Value != "007" {
		t.Errorf("got %+v, %v", specs, err)
	}
}

func TestMistakesInFilesAreNamed(t *testing.T) {
	const api = "roles:\n- service-account: shop/api\n"
	for text, says := range map[string]string{
		"":           "has no role",
		"- name: a":  "line 1: must have the key roles",
		"\nrole: []": `line 2: unknown key "role"`,
		"apiVersion: eksctl.io/v1alpha5\nkind: A":        "line 1: this is a file of eksctl",
		"roles: [{name: '${CLUSTER_NAME}'}]":             "pass --cluster-name",
		"roles: &a [*a]":                                 "contains itself",
		"roles: [!!null [a]]":                            "line 1: a role must have keys",
		"roles: [a]":                                     "line 1: a role must have keys",
		"roles: [{name: a}]":                             "has no service-account",
		"roles: [{service-account: shop/*}]":             "needs a name",
		"roles: [{service-account: shop}]":               "NAMESPACE/NAME",
		api + "  policy_arn: x":                          `line 3: unknown key "policy_arn"`,
		api + "  policy-arn: ReadOnly":                   `line 3: policy-arn "ReadOnly": must be`,
		api + "  permissions-boundary:":                  "line 3: permissions-boundary has no value",
		api + "  path: [a, b]":                           "takes one value",
		api + "  path: a\n  path: b":                     "line 4: path is already set on line 3",
		api + "  tag: {irsad.dev/managed: a}":            "reserved for AWS or for irsad",
		api + "  max-session-duration: 13h":              "from 1h to 12h",
		api + "  policy-file: absent.json":               "check the path",
		api + "  inline-policy: {a: {statement: []}}":    `line 3: inline-policy "a": has the unknown key "statement"`,
		api + "- {name: SHOP.api, service-account: a/b}": "line 3: the role SHOP.api is listed twice",
		api + "- {name: b, service-account: shop/api}":   "can name only one",
	} {
		if _, err := readBoth(t, text, ""); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: want %q, got %v", text, says, err)
		}
	}
	for _, c := range [][3]string{
		{`"Action"`, `"Actions"`, `line 4: has the unknown key "Actions"`},
		{`"Action"`, `"Principal"`, "line 4: has a Principal"},
		{`"*"}`, `"*"},`, "fix the JSON"},
		{`2012-10-17`, `17/10/2012`, "write 2012-10-17"},
		{`"Effect"`, `"Sid": "Read all", "Effect"`, "only letters and digits"},
		{`"s3:GetObject"`, `{}`, "line 4: has a value of the wrong type"},
		{`"Allow"`, `"allow"`, "write Allow or Deny"},
		{`, "Resource": "*"`, ``, "statement 1 needs either Resource"},
		{`"*"`, `"€"`, "line 4: has a character"},
		{`"*"`, `"` + strings.Repeat("a", maxInlineSize) + `"`, "make a managed policy"},
	} {
		_, err := readBoth(t, api+"  policy-file: uploads.json", strings.Replace(cleanPolicy, c[0], c[1], 1))
		if err == nil || !strings.Contains(err.Error(), c[2]) || !strings.Contains(err.Error(), "uploads.json") {
			t.Errorf("%.40s: want %q, got %v", c[1], c[2], err)
		}
	}
}

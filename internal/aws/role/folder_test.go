package role

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const testBoundary = "arn:aws:iam::111122223333:policy/apps"

// readFolder takes pairs of a file's path and its one role, and flags as NAME=VALUE.
func readFolder(t *testing.T, flags string, files ...string) (Set, error) {
	t.Helper()
	folder := Folder{Dir: filepath.Join(t.TempDir(), "roles"), Cluster: Cluster{Name: "prod"}}
	for file := range slices.Chunk(files, 2) {
		name := filepath.Join(folder.Dir, file[0])
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte("roles:\n- {"+file[1]+"}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for flag := range strings.FieldsSeq(flags) {
		name, value, _ := strings.Cut(flag, "=")
		for _, rule := range AllRules() {
			if rule.Name == name && rule.Set(&folder.Rules, value) != nil {
				t.Fatalf("%s is refused", flag)
			}
		}
	}
	return folder.Read()
}

func TestRulesAreImposed(t *testing.T) {
	set, err := readFolder(t, "permissions-boundary="+testBoundary+" name-prefix=${CLUSTER_NAME}- path=k8s",
		"a.yaml", "service-account: shop/api",
		"deep/er/b.YML", "service-account: shop/api, ecr-pull: 'arn:aws:ecr:*:111122223333:repository/*'",
		"c.yaml", "name: '${CLUSTER_NAME}-far', service-account: shop/far, account: 044455556666, path: /k8s/",
		".git/d.yaml", "no: role", "notes.md", "no: role")
	var got []string
	for _, spec := range set.Specs {
		got = append(got, spec.path+spec.name+" "+spec.boundary)
	}
	want := []string{
		"/k8s/prod-shop.api " + testBoundary, "/k8s/prod-far arn:aws:iam::044455556666:policy/apps", "/k8s/prod-shop.api+ecr " + testBoundary,
	}
	if err != nil || set.Name != "roles" || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the set %s has %q, %v", set.Name, got, err)
	}
}

func TestAFileCannotEscapeTheRules(t *testing.T) {
	const api = "service-account: shop/api, "
	const byName, listed = "namespace-by-name=true", "namespaces=teams/shop=shop,shop-* namespaces=teams/shop/ops.yaml=ops"
	for _, c := range []struct{ flags, file, role, says string }{
		{"permissions-boundary=" + testBoundary, "a.yaml", api + "permissions-boundary: " + testBoundary, ""},
		{"permissions-boundary=" + testBoundary, "a.yaml", api + "permissions-boundary: " + testBoundary + "-wide", "requires the boundary"},
		{"name-prefix=k8s-", "a.yaml", api + "name: k8s-api", ""},
		{"name-prefix=k8s-", "a.yaml", api + "name: admin", "does not begin with k8s-"},
		{"name-prefix=k8s-", "a.yaml", api + "name: 'arn:aws:iam::111122223333:role/k8s-/admin'", "does not begin with k8s-"},
		{"path=k8s", "a.yaml", api + "path: /", "requires the path"},
		{"path=k8s", "a.yaml", api + "name: 'arn:aws:iam::111122223333:role/admin'", "requires the path"},
		{byName, "shop.yaml", api, ""},
		{byName, "shop/deep/a.yaml", "name: a, service-account: 'shop/*'", ""},
		{byName, "ops/shop.yaml", api, "outside this file's namespaces"},
		{byName, "shop.yaml", "name: a, service-account: 'shop*/api'", "outside this file's namespaces"},
		{byName, "*.yaml", api, "no namespace's name"},
		{byName, "shop.yaml", "name: a, service-account: [shop/api, ops/api], role-only: true", "ops/api is outside"},
		{listed, "teams/shop/a.yaml", "name: a, service-account: ['shop-*/api', shop-dev/web]", ""},
		{listed, "teams/shop/a.yaml", "name: a, service-account: 'sho?/api'", "outside"},
		{listed, "teams/shop/ops.yaml", api, "which are ops"},
		{listed, "teams/shopping/a.yaml", api, "gives this file no namespace"},
		{"", "a.yaml", "name: a, service-account: '*/*'", "every ServiceAccount"},
		{"", "a.yaml", api + "ecr-pull: 'arn:aws:ecr:*:111122223333:repository/*', policy-arn: " + testBoundary, "only pulls"},
	} {
		_, err := readFolder(t, c.flags, c.file, c.role)
		isNamed := err != nil && strings.Contains(err.Error(), c.says) && strings.Contains(err.Error(), c.file+": line 2: ")
		if c.says == "" && err != nil || c.says != "" && !isNamed {
			t.Errorf("%s in %s, with %s: want %q, got %v", c.role, c.file, c.flags, c.says, err)
		}
	}
}

func TestTwoFilesCannotClaimTheSame(t *testing.T) {
	for second, says := range map[string]string{
		"name: SHOP.api, service-account: ops/api": "is listed twice, first in ",
		"name: other, service-account: shop/api":   "has the role shop.api already, from ",
	} {
		_, err := readFolder(t, "", "a.yaml", "service-account: shop/api", "b.yaml", second, "c.yaml", "name: c")
		if got := fmt.Sprint(err); !strings.Contains(got, says) || strings.Count(got, ".yaml: line 2") != 3 {
			t.Errorf("%s: got %v", second, err)
		}
	}
}

func TestAFolderThatMayHideRolesIsRefused(t *testing.T) {
	empty, linked := t.TempDir(), t.TempDir()
	if err := os.Symlink(empty, filepath.Join(linked, "teams")); err != nil {
		t.Fatal(err)
	}
	for dir, says := range map[string]string{empty: "has no role", empty + "/absent": "is no folder", linked: "teams is a link"} {
		if _, err := (Folder{Dir: dir}).Read(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

package inject

import (
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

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
	valid := object(entry("*/api", "any"), entry("test-*/api", "test"), entry("test-eu-?/api", "eu"), entry(" shop/api", "shop"))
	good, err := testSettings.ReadMappings("\ufeff# roles\r\n"+valid, Mappings{})
	unchanged := []string{"shop", "eu", "test", "any"}
	if _, hasOther := good.Role("shop", "web"); err != nil || hasOther || !slices.Equal(rolesIn(good), unchanged) {
		t.Fatalf("got %v, %v", rolesIn(good), err)
	}
	if role, _ := good.Role("shop", "api"); role.options.Value() != (options{audience: "sts", region: "eu-west-1", expiration: 86400}) {
		t.Errorf("got %+v", role)
	}

	withTypo := `{"a/b": {"RoleARN": "` + testARN + `", "TokenExpiraton": 700}}`
	misspelt, _ := testkeys.Must(testSettings.ReadMappings(withTypo, Mappings{})).Role("a", "b")
	if !strings.Contains(string(misspelt.options.Value().warnings), `"TokenExpiraton"`) {
		t.Errorf("got %+v", misspelt.options.Value())
	}

	for _, c := range []struct {
		text, wantErr string
		want          []string
	}{
		{"{}", "", []string{"", "", "", ""}},
		{object(entry("*/api", "any"), `"shop/api": {"RoleARN": ""}`), "", []string{"", "any", "any", "any"}},
		{`{"other/api": {"RoleARN": "x", "TokenExpiration": "3600"}}`, "as a number", []string{"shop", "eu", "test", ""}},
		{"", "must be a JSON object", unchanged},
		{"null", "must be a JSON object", unchanged},
		{"shop/api:\n  RoleARN: x", "must be a JSON object", unchanged},
		{"{\n" + entry("shop/api", "new") + ",\n}", "line 3", unchanged},
		{`{"shop/api": null}`, "has no RoleARN", unchanged},
		{`{"shop/api": {"RoleARN": "x", "TokenExpiration": "1h"}}`, "TokenExpiration as a number", unchanged},
		{`{"shop/api": {"RoleARN": "x", "TokenExpiration": 4294967297}}`, "past the limit", unchanged},
		{object(entry("shop/*", "new")), "in the namespace only", unchanged},
		{object(entry("shop-api", "new"), entry("other/api", "new")), `"shop-api" must be NAMESPACE/NAME`, []string{"shop", "eu", "test", "new"}},
	} {
		got, err := testSettings.ReadMappings(c.text, good)
		if !slices.Equal(rolesIn(got), c.want) {
			t.Errorf("%s: got the roles %v, want %v", c.text, rolesIn(got), c.want)
		}
		if (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%s: got the error %v, want %q", c.text, err, c.wantErr)
		}
	}
}

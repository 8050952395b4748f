package doctor

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

func TestChecksNamedInTheDocsExist(t *testing.T) {
	var page string
	for _, name := range []string{"development/testing.md", "tasks/troubleshooting.md"} {
		page += string(testkeys.Must(os.ReadFile("../../docs/" + name)))
	}
	checkID := regexp.MustCompile("`((?:cluster|discovery|jwks|provider|serviceaccount|trust|injection|sts)\\.[a-z-]+)`")
	matches := checkID.FindAllStringSubmatch(page, -1)
	if len(matches) == 0 {
		t.Fatal("the page names no check")
	}
	for _, match := range matches {
		id := match[1]
		if !slices.ContainsFunc(new(checker).steps(), func(s step) bool { return s.id == id }) {
			t.Errorf("there is no check %s", id)
		}
	}
}

func TestFailureBlocksOnlyTheChecksThatRequireIt(t *testing.T) {
	report := Run(t.Context(), Options{HasToken: true, Token: "not a token"}, func(Check) {})
	if first, ok := report.FirstFailure(); !ok || first.ID != "cluster.token" {
		t.Errorf("the first failure is %+v", first)
	}
	// The report must name the check that failed, even where other skipped checks lie in between.
	for id, wantBlocked := range map[string]bool{"cluster.issuer": true, "jwks.signature": true, "serviceaccount.exists": false} {
		check := report.Checks[slices.IndexFunc(report.Checks, func(c Check) bool { return c.ID == id })]
		if check.Status != Skip || strings.Contains(check.Detail, "requires cluster.token") != wantBlocked {
			t.Errorf("got %+v", check)
		}
	}
}

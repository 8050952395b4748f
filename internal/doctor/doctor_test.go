package doctor

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

func TestChecksThatSettleAQuestionExist(t *testing.T) {
	page := string(testkeys.Must(os.ReadFile("../../docs/testing.md")))
	named := regexp.MustCompile("`((?:cluster|discovery|jwks|provider|serviceaccount|trust|injection|sts)\\.[a-z-]+)`").FindAllStringSubmatch(page, -1)
	if len(named) == 0 {
		t.Fatal("the page names no check")
	}
	for _, name := range named {
		if !slices.ContainsFunc(new(exam).steps(), func(s step) bool { return s.id == name[1] }) {
			t.Errorf("there is no check %s", name[1])
		}
	}
}

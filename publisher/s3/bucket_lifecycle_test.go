package s3

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestLifecycleRulesThatEndangerTheObjects(t *testing.T) {
	const (
		on      = "<Status>Enabled</Status>"
		expires = on + "<Expiration><Days>30</Days></Expiration>"
		tag     = "<Tag><Key>k</Key><Value>v</Value></Tag>"
		both    = ": p/.irsad/ledger.json, p/keys.json"
	)
	filter := func(terms string) string { return "<Filter>" + terms + "</Filter>" }
	moves := func(class string) string {
		return on + "<Transition><Days>1</Days><StorageClass>" + class + "</StorageClass></Transition>"
	}
	larger := func(size int) string { return fmt.Sprintf("<ObjectSizeGreaterThan>%d</ObjectSizeGreaterThan>", size) }
	for _, c := range []struct{ rule, minimum, ends string }{
		{rule: "<ID>all</ID>" + filter("") + expires, ends: `rule "all" of the bucket b expires these objects` + both},
		{rule: on + "<Expiration><Date>2020-01-01T00:00:00Z</Date></Expiration>", ends: "number 1 of the bucket b expires these objects" + both},
		{rule: "<Prefix>p/.</Prefix>" + expires, ends: ": p/.irsad/ledger.json"},
		{rule: "<Prefix>logs/</Prefix>" + expires},
		{rule: filter("<Prefix>p/k</Prefix>") + expires, ends: ": p/keys.json"},
		{rule: filter("<Prefix>prod</Prefix>") + expires},
		{rule: filter(tag) + expires},
		{rule: filter("<And><Prefix>p/</Prefix>"+tag+"</And>") + expires},
		{rule: filter("<And><Prefix>p/</Prefix>"+larger(500)+"</And>") + expires, ends: ": p/.irsad/ledger.json"},
		{rule: filter(larger(2000)) + expires},
		{rule: filter("<ObjectSizeLessThan>2000</ObjectSizeLessThan>") + expires, ends: ": p/keys.json"},
		{rule: strings.Replace(expires, "Enabled", "Disabled", 1)},
		{rule: on + "<NoncurrentVersionExpiration><NoncurrentDays>1</NoncurrentDays></NoncurrentVersionExpiration>"},
		{rule: on + "<Expiration><ExpiredObjectDeleteMarker>true</ExpiredObjectDeleteMarker></Expiration>"},
		{rule: moves("GLACIER_IR")},
		{rule: moves("GLACIER"), minimum: "varies_by_storage_class", ends: "GLACIER, where they cannot be read" + both},
		{rule: moves("GLACIER"), minimum: "all_storage_classes_128K"},
		{rule: filter(larger(1)) + moves("DEEP_ARCHIVE"), minimum: "all_storage_classes_128K", ends: both},
	} {
		hazards, err := servedBy(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amz-Transition-Default-Minimum-Object-Size", c.minimum)
			fmt.Fprintf(w, "<LifecycleConfiguration><Rule>%s</Rule></LifecycleConfiguration>", c.rule)
		}).CheckLifecycle(t.Context(), map[string]int{"p/keys.json": 500, "p/.irsad/ledger.json": 2000})
		got := strings.Join(hazards, "\n")
		if err != nil || (got == "") != (c.ends == "") || !strings.HasSuffix(got, c.ends) {
			t.Errorf("%s: want the end %q, got %q, %v", c.rule, c.ends, got, err)
		}
	}
}

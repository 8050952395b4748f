package s3

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
)

func sameJSON(a, b json.RawMessage) bool {
	var left, right bytes.Buffer
	return json.Compact(&left, a) == nil && json.Compact(&right, b) == nil && left.String() == right.String()
}

// FuzzBucketPolicy adds irsad's statement to any policy. The others must stay as they were written.
func FuzzBucketPolicy(f *testing.F) {
	own := Bucket{Name: "b", Partition: "aws"}.statement()
	f.Add(`{"Version":"2012-10-17","Id":"a","Statement":[{"Sid":"a","Effect":"Deny","Principal":{"AWS":["*"]},"Action":["s3:*"],"Resource":"<a>","Condition":{"Bool":{"a":false}}}]}`)
	f.Add(`{"Statement":{"Sid":"` + own.Sid + `","Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"*"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parsePolicy(text)
		if err != nil {
			return
		}
		merged, err := before.with(own)
		if err != nil {
			return // it has no room
		}
		after, err := parsePolicy(merged)
		if err != nil || !after.holds(own) || after.ID != before.ID || !slices.EqualFunc(after.without(own.Sid).Statement, before.without(own.Sid).Statement, sameJSON) {
			t.Fatalf("it became %s: %v", merged, err)
		}
	})
}

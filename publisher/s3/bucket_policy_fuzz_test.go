package s3

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/aws/policy"
)

func isSameApartFromSpacing(a, b policy.Statement) bool {
	var left, right bytes.Buffer
	return json.Compact(&left, a.Raw) == nil && json.Compact(&right, b.Raw) == nil && left.String() == right.String()
}

// FuzzBucketPolicy adds irsad's statement to any policy. The others must stay as they were written.
func FuzzBucketPolicy(f *testing.F) {
	own := Bucket{Name: "b", Partition: "aws"}.ownStatement()
	f.Add(`{"Version":"2012-10-17","Id":"a","Statement":[{"Sid":"a","Effect":"Deny","Principal":{"AWS":["*"]},` +
		`"Action":["s3:*"],"Resource":"<a>","Condition":{"Bool":{"a":false}}}]}`)
	f.Add(`{"Statement":{"Sid":"` + own.Sid + `","Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"*"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parseBucketPolicy(text)
		if err != nil {
			return
		}
		merged, err := before.with(own).document()
		if err != nil {
			return // The policy is too large.
		}
		after, err := parseBucketPolicy(merged)
		keepsOthers := slices.EqualFunc(after.without(own.Sid).Statements, before.without(own.Sid).Statements, isSameApartFromSpacing)
		if err != nil || !after.contains(own) || after.ID != before.ID || !keepsOthers {
			t.Fatalf("it became %s: %v", merged, err)
		}
	})
}

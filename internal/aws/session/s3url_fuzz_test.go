package session

import (
	"strings"
	"testing"
)

func FuzzParseS3(f *testing.F) {
	f.Add("b-1.s3.dualstack.eu-west-1.amazonaws.com", "/a/b")
	f.Add("s3-cn-north-1.amazonaws.com.cn", "/a.b/c/")
	f.Fuzz(func(t *testing.T, host, path string) {
		place, isS3 := ParseS3(host, path)
		if !isS3 || place.Region == "" || strings.Contains(place.Bucket, "\n") {
			return
		}
		place.Prefix = strings.Trim(place.Prefix, "/")
		if again, _ := ParseS3(BucketHost(place.Bucket, place.Region), place.Prefix); again != place && !strings.Contains(place.Region, "iso") {
			t.Fatalf("the usual address of %+v leads to %+v", place, again)
		}
	})
}

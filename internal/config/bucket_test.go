package config

import "testing"

func TestBucketNamesThatS3Reserves(t *testing.T) {
	for name, isRefused := range map[string]bool{"xn--a": true, "a-s3alias": true, "a--ol-s3": true, "a-s3alias-b": false, "a-ol-s3": false} {
		if _, err := parseBucket(name); (err != nil) != isRefused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

package config

import (
	"strings"
	"testing"
)

func TestBucketNamesThatS3Reserves(t *testing.T) {
	for name, isRefused := range map[string]bool{"xn--a": true, "a-s3alias": true, "a--ol-s3": true, "a-s3alias-b": false, "a-ol-s3": false} {
		if _, err := parseBucket(name); (err != nil) != isRefused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNamesFollowTheRulesOfKubernetes(t *testing.T) {
	for flags, isRefused := range map[string]bool{
		"--namespace a-1":                        false,
		"--namespace a.b":                        true,
		"--namespace " + strings.Repeat("a", 64): true,
		"--provider-namespace A":                 true,
		"--tls-secret a.b":                       false,
		"--tls-secret a..b":                      true,
		"--tls-host A.example":                   false,
	} {
		if _, err := (userInput{flags: flags}).load(t); (err != nil) != isRefused {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}

package session

import "testing"

func TestWhichEndpointsAreS3Itself(t *testing.T) {
	for endpoint, want := range map[string]bool{
		"https://s3.amazonaws.com":                               true,
		"https://s3-fips.us-east-1.amazonaws.com/":               true,
		"https://bucket.vpce-1a.s3.eu-west-1.vpce.amazonaws.com": true,
		"https://s3.cn-north-1.amazonaws.com.cn":                 true,
		"https://minio-1.elb.eu-west-1.amazonaws.com":            false,
		"https://s3.amazonaws.com.example.com":                   false,
		"http://127.0.0.1:9000":                                  false,
	} {
		if isAWS(&endpoint) != want {
			t.Errorf("%s: want %t", endpoint, want)
		}
	}
}

func TestRegionOfEachFormOfHost(t *testing.T) {
	for host, region := range map[string]string{
		"oidc.s3.amazonaws.com":                         "",
		"oidc.s3-eu-west-1.amazonaws.com":               "eu-west-1",
		"oidc.s3.dualstack.cn-north-1.amazonaws.com.cn": "cn-north-1",
		"oidc.s3.eusc-de-east-1.amazonaws.eu":           "eusc-de-east-1",
		"oidc.s3-fips.us-gov-west-1.amazonaws.com":      "us-gov-west-1",
		"oidc.s3-fips-us-gov-west-1.amazonaws.com":      "us-gov-west-1",
		"oidc.s3-website-eu-west-1.amazonaws.com":       "eu-west-1",
		"oidc.s3-website.eu-central-1.amazonaws.com":    "eu-central-1",
	} {
		if place, ok := ParseS3(host, "/prod"); !ok || place != (S3Location{Bucket: "oidc", Prefix: "prod", Region: region}) {
			t.Errorf("%s: got %+v, want the region %q", host, place, region)
		}
	}
	if place, ok := ParseS3("oidc.s3-fips.us-gov-west-1.amazonaws.com.example.com", ""); ok {
		t.Errorf("a stranger's host leads to %+v", place)
	}
}

package account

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

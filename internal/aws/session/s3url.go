package session

import (
	"regexp"
	"strings"
)

// An S3Location is the bucket and prefix that a URL points to.
type S3Location struct {
	Bucket, Prefix string
	// Region is "" for the global host.
	Region string
}

// s3Host captures the bucket (empty in a path-style URL) and the region (empty for s3.amazonaws.com).
var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3(?:-fips|-website)?` +
	`(?:[.-](?:dualstack\.)?([a-z]+(?:-[a-z]+)+-\d+))?\.amazonaws\.(?:com|com\.cn|eu)$`)

// ParseS3 reads a virtual-hosted or path-style S3 address. It knows no accelerate or access-point hosts.
func ParseS3(host, path string) (place S3Location, ok bool) {
	match := s3Host.FindStringSubmatch(host)
	if match == nil {
		return place, false
	}
	place = S3Location{Bucket: match[1], Region: match[2], Prefix: strings.Trim(path, "/")}
	if place.Bucket == "" {
		place.Bucket, place.Prefix, _ = strings.Cut(place.Prefix, "/")
	}
	return place, place.Bucket != ""
}

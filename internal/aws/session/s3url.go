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

var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3(?:-fips|-website)?` +
	`(?:[.-](?:dualstack\.)?([a-z]+(?:-[a-z]+)+-\d+))?\.amazonaws\.(?:com|com\.cn|eu)$`)

// ParseS3 reads a host and a path in any of S3's forms: virtual-hosted or by path, with a dot or a dash before the region.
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

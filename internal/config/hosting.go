package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Storage holds the settings for writing the documents to a bucket or a folder, from which something else serves them.
type Storage struct {
	Bucket, Prefix    string
	AllowPublicPolicy bool
	PublicBy          PublicBy
	Encryption        Encryption

	CloudFront                          bool
	CloudFrontCertificate, CloudFrontID string

	S3Endpoint, S3Profile string
	S3VirtualHosts        bool

	WebRoot string
}

// PublicBy says how the documents in a bucket are made public. The zero value keeps the method that is in use.
type PublicBy string

// These are the values of --public-by.
const (
	ByPolicy  PublicBy = "policy"
	ByACL     PublicBy = "acl"
	ByNothing PublicBy = "none"
)

// Encryption says how irsad's objects in S3 are encrypted. The zero value chooses whatever keeps the documents readable.
type Encryption string

// These are the values of --encryption.
const (
	SSES3         Encryption = "sse-s3"
	BucketDefault Encryption = "bucket"
)

// Hosts reports whether irsad publishes the documents. Otherwise someone else does, and irsad only checks them.
func (c *Config) Hosts() bool { return c.Bucket != "" || c.Listen != "" || c.WebRoot != "" }

func (c *Config) storingSettings() []setting {
	return []setting{
		{Hosting, "bucket", one(&c.Bucket, parseBucket), "the `NAME` of the S3 bucket that holds the issuer"},
		{Hosting, "prefix", one(&c.Prefix, parsePrefix), "the issuer's `PATH` in the bucket"},
		{Hosting, "public-by", one(&c.PublicBy, oneOf(ByPolicy, ByACL, ByNothing)),
			"the `WAY` to make the documents readable: policy, acl, or none to leave that to you (default: as before, else policy)"},
		{Hosting, "allow-public-policy", boolean(&c.AllowPublicPolicy),
			"allow relaxing Block Public Access, or enabling ACLs, on a bucket that irsad did not create"},
		{Hosting, "encryption", one(&c.Encryption, oneOf(SSES3, BucketDefault)),
			"the objects' `KIND` of encryption: sse-s3, or bucket for its default (default: what keeps them readable)"},
		{Hosting, "cloudfront", boolean(&c.CloudFront), "the bucket is private, behind a CloudFront distribution that irsad manages"},
		{Hosting, "cloudfront-certificate", one(&c.CloudFrontCertificate, parseCertificateARN),
			"the `ARN` of the ACM certificate for the domain in --issuer-url"},
		{Hosting, "cloudfront-id", one(&c.CloudFrontID, parseDistributionID),
			"invalidate your own distribution, by its `ID`, when a document changes"},
		{Hosting, "s3-endpoint", one(&c.S3Endpoint, parseEndpoint), "the `URL` of an S3-compatible store"},
		{Hosting, "s3-profile", text(&c.S3Profile), "the AWS profile `NAME` with the credentials for --s3-endpoint (default: those for IAM)"},
		{Hosting, "s3-virtual-hosts", boolean(&c.S3VirtualHosts), "address --s3-endpoint as BUCKET.HOST, and not by path"},
		{Hosting, "web-root", path(&c.WebRoot), "the `DIR` that holds the issuer, which your web server offers at --issuer-url"},
	}
}

func (c *Config) storingRules() []rule {
	return []rule{
		{c.Bucket != "" && c.Listen != "", "--bucket and --listen are two ways to host one issuer; choose one"},
		{c.WebRoot != "" && c.Bucket+c.Listen != "", "--web-root cannot be combined with --bucket or --listen; choose one"},
		{c.WebRoot != "" && c.IssuerURL == "", "--web-root needs --issuer-url: the public https address of that folder"},
		{c.Prefix != "" && c.Bucket == "" && !c.Fleet.ClusterBuckets,
			"--prefix is a path in a bucket; add --bucket, or put the path in --issuer-url"},
		{c.CloudFront && c.Bucket == "" && !c.isForSelftest, "--cloudfront goes in front of a bucket; add --bucket"},
		{c.CloudFront && c.PublicBy != "",
			"--cloudfront keeps the bucket private, so it cannot be combined with --public-by; " +
				"for a distribution of your own, use --public-by none --cloudfront-id ID"},
		{c.CloudFront && c.CloudFrontID != "", "--cloudfront creates a distribution, and --cloudfront-id names one of yours; choose one"},
		{c.CloudFrontID != "" && (c.Bucket == "" || c.IssuerURL == ""),
			"--cloudfront-id needs --bucket, and the distribution's address as --issuer-url"},
		{c.CloudFrontCertificate != "" && (!c.CloudFront || c.IssuerURL == ""),
			"--cloudfront-certificate needs --cloudfront, and your domain as --issuer-url"},
	}
}

var (
	parseDistributionID = matching(`^[A-Z0-9]{8,32}$`, "must be a distribution's ID, such as E2QWRUHAPOMQZL")
	certificateARN      = regexp.MustCompile(`^arn:aws:acm:([a-z0-9-]+):\d{12}:certificate/[\w-]{1,64}$`)
)

func parseCertificateARN(text string) (string, error) {
	match := certificateARN.FindStringSubmatch(text)
	switch {
	case match == nil:
		return "", errors.New("must be a certificate's ARN, such as arn:aws:acm:us-east-1:111122223333:certificate/ID")
	case match[1] != "us-east-1":
		return "", fmt.Errorf("is in %s, but CloudFront takes certificates from us-east-1 alone, wherever the bucket is; "+
			"request one there", match[1])
	}
	return text, nil
}

func parseEndpoint(text string) (string, error) {
	parsed, err := url.Parse(text)
	isHTTP := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	if !isHTTP || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("must be the store's address, such as https://s3.example.com")
	}
	return strings.TrimRight(text, "/"), nil
}

// IsNamedByCloudFront reports whether the issuer's host is the one that CloudFront assigns to irsad's distribution.
func (c *Config) IsNamedByCloudFront() bool { return c.CloudFront && c.IssuerURL == "" }

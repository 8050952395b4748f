package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/issuer"
)

// matching returns a parser that accepts the texts that match pattern, and fails with fix for any other.
// The error of every parser here is the rest of a sentence that starts with the refused value.
func matching(pattern, fix string) func(string) (string, error) {
	// A pattern is compiled on first use, because most settings are never set and a counted repeat takes much memory.
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(text string) (string, error) {
		if !compiled().MatchString(text) {
			return "", errors.New(fix)
		}
		return text, nil
	}
}

var (
	parseRegion      = matching(`^[a-z]+(-[a-z0-9]+)*$`, "must be a region's code, such as eu-west-1")
	parseAccountID   = matching(`^\d{12}$`, "must be 12 digits, leading zeros included")
	parseClusterName = matching(`^[A-Za-z0-9 _.:/=+@-]{1,256}$`, "must fit an IAM tag: at most 256 letters, digits, spaces and _.:/=+@-")
	// An audience has no $, because ${...} would be a variable in a trust policy.
	parseAudience = matching(`^[!-#%-+\--~]{1,255}$`,
		"must be at most 255 ASCII characters, with no space, comma or $; repeat the setting for several")
	parseBucketName = matching(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`,
		"must be a bucket's bare name: 3 to 63 lower-case letters, digits and hyphens; a path goes in --prefix")
	parseHexSHA1     = matching(`^[0-9a-f]{40}$`, "must be auto, none, or SHA-1 hashes of 40 hex digits")
	parseSubjectText = matching(`^[a-z0-9*?-]{1,63}/[a-z0-9*?.-]{1,253}$`, "must be NAMESPACE/NAME, in lower-case letters, digits and hyphens")
	parseExternalID  = matching(`^[\w+=,.@:/-]{2,1000}$`, "must be 2 to 1,000 letters, digits and _+=,.@:/-")
)

func parseDNSLabel(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("must be at most 63 lower-case letters, digits and hyphens, and begin and end with a letter or digit")
	}
	return text, nil
}

func parseDNSName(text string) (string, error) {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("must be a DNS name of at most 253 lower-case letters, digits, dots and hyphens")
	}
	return text, nil
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if choice := T(strings.ToLower(text)); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", fmt.Errorf("must be one of %s", choices)
	}
}

func parseRoleARN(text string) (string, error) {
	if !inject.IsRoleARN(text) {
		return "", errors.New("must be a role's ARN, such as arn:aws:iam::111122223333:role/NAME")
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, errors.New("must be a positive duration in h, m or s, such as 25h or 1m30s")
	}
	return duration, nil
}

func parseLevel(text string) (slog.Level, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("must be debug, info, warn or error")
	}
	return level, nil
}

func parseAddress(text string) (string, error) {
	_, port, splitErr := net.SplitHostPort(text)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil {
		return "", errors.New("must be HOST:PORT or :PORT, such as :443")
	}
	return text, nil
}

// reservedBucket matches the prefixes and suffixes that S3 reserves, such as that of an access point's alias.
var reservedBucket = regexp.MustCompile(`^xn--|(-s3alias|--ol-s3)$`)

func parseBucket(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err == nil || strings.Contains(text, "..") || reservedBucket.MatchString(text) {
		return "", errors.New("is a name that S3 refuses; use lower-case letters, digits and hyphens")
	}
	return parseBucketName(text)
}

func parsePrefix(text string) (string, error) {
	text = strings.Trim(text, "/")
	if text == "" {
		return "", nil
	}
	return text, issuer.CheckPath(text)
}

// parseThumbprint also accepts capitals and colons, as openssl prints them.
func parseThumbprint(text string) (string, error) {
	return parseHexSHA1(strings.ToLower(strings.ReplaceAll(text, ":", "")))
}

func parseSubject(text string) (policy.Subject, error) {
	text, err := parseSubjectText(text)
	namespace, name, _ := strings.Cut(text, "/")
	return policy.Subject{Namespace: namespace, Name: name}, err
}

func parseState(text string) (state State, err error) {
	if place, ok := strings.CutPrefix(text, "secret://"); ok {
		state.Secret, err = kube.ParseObjectName(place)
		return state, err
	}
	if place, ok := strings.CutPrefix(text, "s3://"); ok {
		bucket, prefix, _ := strings.Cut(place, "/")
		state.Bucket, err = parseBucket(bucket)
		if err != nil {
			return State{}, err
		}
		state.Prefix, err = parsePrefix(prefix)
		return state, err
	}
	if text != "dir" {
		return State{}, errors.New("must be s3://BUCKET[/PREFIX], secret://NAMESPACE/NAME, or dir for the folder in --state-dir")
	}
	return State{InDir: true}, nil
}

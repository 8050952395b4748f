package kube

import (
	"errors"
	"net/url"
	"strings"
)

// MaxReplicas limits how many API servers irsad asks. It is far above any real control plane.
const MaxReplicas = 32

// ParseReplica reads an API server's address, with or without its scheme.
func ParseReplica(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || strings.ContainsAny(text, ",?# ") {
		return "", errors.New("must be one https URL, such as https://10.0.0.1:6443; repeat the setting for several")
	}
	return strings.TrimSuffix(text, "/"), nil
}

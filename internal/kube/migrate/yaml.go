package migrate

import (
	"strconv"
	"strings"
)

// The functions in this file build fragments of YAML as lists of lines.

// quote returns a string that is valid in YAML and in JSON, for any text that Flags.validate accepts.
func quote(text string) string { return strconv.Quote(text) }

// nest puts lines under a dotted path of keys. If there are no lines, it leaves out the keys too.
func nest(path string, lines ...string) []string {
	if len(lines) == 0 {
		return nil
	}
	key, rest, isDeeper := strings.Cut(path, ".")
	if isDeeper {
		lines = nest(rest, lines...)
	}
	return append([]string{key + ":"}, prefixEach("  ", lines)...)
}

func prefixEach(prefix string, lines []string) (prefixed []string) {
	for _, line := range lines {
		prefixed = append(prefixed, prefix+line)
	}
	return prefixed
}

func listItems(values []string) (lines []string) {
	for _, value := range values {
		lines = append(lines, "- "+quote(value))
	}
	return lines
}

// argsAsMap returns one issuer and the audiences as a map of flags. A map cannot repeat a flag, so other issuers must go elsewhere.
func argsAsMap(issuer string, flags Flags) []string {
	return append([]string{"service-account-issuer: " + quote(issuer)}, audiencesAsMap(flags)...)
}

func audiencesAsMap(flags Flags) []string {
	if len(flags.Audiences) == 0 {
		return nil
	}
	return []string{"api-audiences: " + quote(flags.audienceList())}
}

// argsAsList returns the same flags as argsAsMap, as the list of names and values that kubeadm's v1beta4 has.
func argsAsList(issuer string, flags Flags) []string {
	lines := []string{"- name: service-account-issuer", "  value: " + quote(issuer)}
	if len(flags.Audiences) > 0 {
		lines = append(lines, "- name: api-audiences", "  value: "+quote(flags.audienceList()))
	}
	return lines
}

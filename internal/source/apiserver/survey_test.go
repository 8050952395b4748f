package apiserver

import (
	"errors"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/source"
)

func TestReplicasOfAnotherClusterAreExcluded(t *testing.T) {
	// Each server is given by its kube-system UID, or by "" if it is down.
	answerOf := func(uid string) answer {
		if uid == "" {
			return answer{Answer: source.Answer{Err: errors.New("connection refused")}}
		}
		return answer{uid: uid}
	}
	for name, test := range map[string]struct {
		front, first, second string
		uid                  string
		accepted             int
	}{
		"all agree":                               {"a", "a", "a", "a", 2},
		"one differs from the kubeconfig's":       {"a", "a", "b", "a", 1},
		"the kubeconfig's is down, others agree":  {"", "a", "a", "a", 2},
		"the kubeconfig's is down, others differ": {"", "a", "b", "", 0},
		"all are down":                            {"", "", "", "", 0},
	} {
		checked, uid := excludeOtherClusters(answerOf(test.front), []answer{answerOf(test.first), answerOf(test.second)})
		if accepted := len(source.Successful(checked)); uid != test.uid || accepted != test.accepted {
			t.Errorf("%s: got the UID %q and %d replicas, want %q and %d", name, uid, accepted, test.uid, test.accepted)
		}
	}
}

func TestOnlyReadyEndpointsWithAnIPAddressAreAsked(t *testing.T) {
	const port = `"ports": [{"port": 6443}], `
	for members, want := range map[string]string{
		port + `"endpoints": [{"addresses": ["192.0.2.1"]}]`:                                  "https://192.0.2.1:6443",
		port + `"endpoints": [{"addresses": ["2001:db8::1"], "conditions": {"ready": true}}]`: "https://[2001:db8::1]:6443",
		port + `"endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": false}}]`:  "",
		port + `"endpoints": [{"addresses": ["other.test"]}]`:                                 "",
		`"endpoints": [{"addresses": ["192.0.2.1"]}]`:                                         "",
	} {
		if got := strings.Join(readyURLs([]byte("{"+members+"}")), " "); got != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

package kube

import (
	"net/url"
	"testing"

	"github.com/irsad/irsad/internal/shell"
)

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"shop/api.v1", "10.0.0.1:6443", "https://[::1]:6443/k8s/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Printed commands hold these names without quotes.
		name, err := ParseObjectName(text)
		if err == nil && (name.String() != shell.Quote(text) || name.Namespace[0] == '-' || name.Name[0] == '-') {
			t.Fatalf("%+v is not two plain words", name)
		}
		if replica, err := ParseReplica(text); err == nil {
			if address, err := url.Parse(replica); err != nil || address.Scheme != "https" || address.User != nil || address.Hostname() == "" {
				t.Fatalf("credentials would go to %q: %v", replica, err)
			}
		}
	})
}

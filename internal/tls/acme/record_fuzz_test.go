package acme

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/tls/pki"
)

func FuzzRecord(f *testing.F) {
	_, key, _ := newKey()
	f.Add(testkeys.Must(json.Marshal(record{AccountKey: key, Certificate: string(testkeys.Must(pki.NewCA(time.Now()))), Claim: "a", PauseSeconds: 1})))
	f.Fuzz(func(t *testing.T, data []byte) {
		first := stored{snapshot: store.Snapshot{Data: data}}
		if err := first.decode(); err != nil {
			for _, keyStart := range []string{"MHcCAQEE", "MIGHAgEA"} {
				if strings.Contains(err.Error(), keyStart) {
					t.Fatalf("the error quotes a key: %v", err)
				}
			}
			return
		}
		second := stored{snapshot: store.Snapshot{Data: testkeys.Must(json.Marshal(first.record))}}
		if err := second.decode(); err != nil || second.record != first.record || !second.accountKey.Equal(first.accountKey) || first.certificate != nil && first.certificate.Leaf == nil {
			t.Fatalf("it does not read back: %v", err)
		}
	})
}

package inject

import (
	"testing"

	"github.com/go-json-experiment/json"
)

// FuzzMappings requires that invalid JSON never takes a role away, and that reading the same text twice changes nothing.
func FuzzMappings(f *testing.F) {
	previous, _ := testSettings.ReadMappings(`{"shop/api": {"RoleARN": "`+testARN+`"}}`, Mappings{})
	f.Add(`{"s*/api": {"RoleARN": "a", "Audience": "b", "UseRegionalSTS": true, "TokenExpiration": 1, "More": 1},
		"shop/api": {"RoleARN": 1}}`)
	f.Add("# ours\n{\"shop/api\": {\"rolearn\": \"\"}}")
	f.Fuzz(func(t *testing.T, text string) {
		read, err := testSettings.ReadMappings(text, previous)
		if kept := read.entries["shop/api"]; err != nil && (kept.isInvalid || read.Len() == 0) {
			t.Fatalf("an invalid entry took the role away: %v", err)
		}
		role, _ := read.Role("shop", "api")
		again, _ := testSettings.ReadMappings(text, read)
		if same, _ := again.Role("shop", "api"); same != role || again.Len() != read.Len() {
			t.Fatalf("a second reading gives %+v, and not %+v", same, role)
		}
	})
}

// FuzzPod requires a patch that applies, and after which there is nothing more to do.
func FuzzPod(f *testing.F) {
	f.Add([]byte(`{"metadata":{"name":"a","annotations":{"p/skip-containers":"b, c","p/token-expiration":"700"}},
		"spec":{"volumes":[],"initContainers":[{"name":"b"}],
		"containers":[{"name":"a","env":[{"name":"\u0041WS_REGION","value":"r"}],
		"volumeMounts":[{"name":"m","mountPath":"/aws/"}]}]}}`), testARN, "sts")
	f.Fuzz(func(t *testing.T, document []byte, arn, audience string) {
		var pod Pod
		if json.Unmarshal(document, &pod) != nil || pod.Check() != nil || len(pod.Spec.Containers) == 0 {
			return
		}
		role, hasRole := testSettings.RoleOf(Annotations{"p/role-arn": arn, "p/audience": audience})
		if !hasRole {
			return
		}
		after := apply(document, testSettings.PatchPod(&pod, role))
		patched := parsePod(after)
		if testSettings.PatchPod(patched, role).Patch != nil || testSettings.ContainersWithoutRole(patched) != nil {
			t.Fatalf("%s still lacks something", after)
		}
	})
}

package sdkconfig

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/internal/testkeys"
)

// FuzzRequests requires that a CredentialsRequest can add nothing to its Secret or to the file within.
func FuzzRequests(f *testing.F) {
	const seed = "{kind: CredentialsRequest, spec: {secretRef: {namespace: a, name: b}, cloudTokenPath: /a/t, " +
		"providerSpec: {kind: AWSProviderSpec, stsIAMRoleARN: 'arn:aws:iam::111122223333:role/p/a'}}}"
	f.Add([]byte(seed))
	f.Add([]byte("kind: List\nitems: [&a " + seed + ", *a]\n---\nkind: Namespace"))
	f.Fuzz(func(t *testing.T, data []byte) {
		requests, _ := parseRequests(data, "file")
		for _, r := range requests {
			c := Credentials{RoleARN: r.roleARN, TokenPath: r.tokenPath, Secret: r.secret, Key: ConfigKey}
			var secret corev1.Secret
			err := yaml.UnmarshalStrict(testkeys.Must(c.secret()), &secret)
			if err != nil || secret.Namespace+"/"+secret.Name != r.secret.String() || secret.StringData[ConfigKey] != string(c.File()) {
				t.Fatalf("%+v gives %+v, %v", r, secret, err)
			}
			var role, path, rest string
			words, _ := fmt.Sscan("_"+r.roleARN+" _"+r.tokenPath, &role, &path, &rest)
			if words != 2 || role[1:] != r.roleARN || path[1:] != r.tokenPath {
				t.Fatalf("%q or %q is not one word", r.roleARN, r.tokenPath)
			}
		}
	})
}

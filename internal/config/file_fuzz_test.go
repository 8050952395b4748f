package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// FuzzFile reaches the parser of every setting. What is accepted must read the same from the file that init would write.
func FuzzFile(f *testing.F) {
	f.Add("bucket: b-1\nprefix: /a/\nregion: eu-west-1\naccount-id: 012345678901\naudience: [a, &b b]\ncontext: *b\n" +
		"key: [/sa.pub]\nno-iam: yes\nstate: s3://b-2/p\nthumbprint: none\n")
	f.Add("listen: ':443'\nissuer-url: https://a.example\nacme: on\nacme-email: a@b.example\nacme-directory: https://c.example\n" +
		"state: secret://a/b\ninterval: 1m\napi-server: 10.0.0.1:6443\n")
	f.Add("port: 1\ntls-host: [A.example, '::1']\ntls-min-version: 1.3\ntoken-mount-path: /a\nservice-account: a/*\n" +
		"role-arn: arn:aws:iam::111122223333:role/a\nlog-level: warn\n")
	f.Fuzz(func(t *testing.T, text string) {
		first, err := userInput{file: text}.load(t)
		if err != nil {
			if len(err.Error()) > 4096 || strings.Contains(err.Error(), "-----BEGIN") && !strings.Contains(err.Error(), "unknown key") {
				t.Fatalf("the error is too long, or quotes a key: %v", err)
			}
			return
		}
		written, err := first.CommentedFile()
		if err != nil {
			t.Fatal(err)
		}
		second, err := userInput{file: string(written)}.load(t)
		first.NoCluster = first.NoCluster && len(first.KeyFiles) > 0 // Without key files, init leaves this setting out.
		diff := cmp.Diff(first, second, cmpopts.IgnoreUnexported(Config{}), cmpopts.IgnoreFields(Config{}, "File"))
		if err != nil || diff != "" {
			t.Fatalf("written as\n%s\nit reads otherwise: %v\n%s", written, err, diff)
		}
	})
}

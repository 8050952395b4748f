package config

import (
	"crypto/tls"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/kube"
)

// A userInput is the flags, the variables and the config file of one run. Spaces separate the flags and the variables.
type userInput struct{ flags, env, file string }

func (in userInput) load(t *testing.T) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "irsad.yaml")
	if err := os.WriteFile(path, []byte(in.file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	loader := NewLoader(flags)
	if err := flags.Parse(strings.Fields(in.flags)); err != nil {
		return Config{}, err
	}
	return loader.Load(func(name string) string {
		for _, pair := range append(strings.Fields(in.env), "IRSAD_CONFIG="+path) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	})
}

func TestFlagsBeatVariablesBeatTheFileBeatsDefaults(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	got, err := userInput{
		flags: "--bucket from-flag --audience a --audience b --no-iam=false",
		env:   "IRSAD_BUCKET=from-env IRSAD_PREFIX=/from/env/ IRSAD_AUDIENCE=c IRSAD_PORT=tcp://10.0.0.1:443 IRSAD_TOKEN=t",
		file: "\ufeff# irsad\r\n---\r\nbucket: from-file\r\nprefix: from-file\r\nregion:  eu-west-1  # Ireland\r\n" +
			"no-iam: yes\r\nno-configmap: yes\r\naccount-id: 012345678901\r\ninterval:\r\nkey: [sa.pub, /etc/sa.pub, ~/sa.pub]\r\n" +
			"thumbprint: " + strings.Repeat("AB:", 19) + "AB\r\n---\r\n",
	}.load(t)
	if err != nil {
		t.Fatal(err)
	}
	want := Config{
		File: got.File, Token: "t", Storage: Storage{Bucket: "from-flag", Prefix: "from/env"}, Region: "eu-west-1", AccountID: "012345678901",
		Audiences: []string{"a", "b"}, NoConfigMap: true, Thumbprints: Thumbprints{List: []string{strings.Repeat("ab", 20)}},
		KeyFiles: []string{filepath.Join(filepath.Dir(got.File), "sa.pub"), "/etc/sa.pub", "/home/me/sa.pub"},

		JWKSPath: "keys.json", KeyRetention: 25 * time.Hour, CacheWait: time.Hour, Interval: 5 * time.Minute, LogFormat: JSON,
		ConfigMap: kube.ObjectName{Namespace: "default", Name: "boilerplate-oidc-trust-policy"},
		Fleet:     Fleet{MaxPerNamespace: 20, ProviderQuota: 100, Rate: 10, ProviderNamespace: "capa-system"},
		Webhook: Webhook{
			Port: 443, MetricsPort: 9999, Namespace: "eks", Service: "pod-identity-webhook", TLSSecret: "pod-identity-webhook", InCluster: true,
			ScanInterval: 30 * time.Second, CALifetime: 365 * 24 * time.Hour, TLSMinVersion: tls.VersionTLS12,
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Config{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestListsInEachPlace(t *testing.T) {
	for in, want := range map[userInput]string{
		{}:                                    "sts.amazonaws.com",
		{file: "audience: []"}:                "sts.amazonaws.com",
		{file: "audience: a"}:                 "a",
		{file: "audience:\n- a\n- b\n- a"}:    "a b",
		{env: "IRSAD_AUDIENCE=a,b,"}:          "a b",
		{file: "context: &x a\naudience: *x"}: "a",
	} {
		if got, err := in.load(t); err != nil || strings.Join(got.Audiences, " ") != want {
			t.Errorf("%+v: got %v, %v", in, got.Audiences, err)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for in, says := range map[userInput]string{
		{file: "bucket: b-1\n\nbuckett: x"}:                 `irsad.yaml: line 3: unknown key "buckett"; the nearest is "bucket"`,
		{file: "issuerURL: x"}:                              `the nearest is "issuer-url"`,
		{file: "key_retention: 1h"}:                         `the nearest is "key-retention"`,
		{file: "keys: [a]"}:                                 `the nearest is "key"`,
		{file: "aws:\n  region: a"}:                         "settings are not nested",
		{file: "key: a\nkey: b"}:                            "line 2: key is already set on line 1",
		{file: "bucket: [a, b]"}:                            "bucket takes a plain value",
		{file: "key: [[a]]"}:                                "key takes a plain value",
		{file: "bucket:name"}:                               "space after the colon",
		{file: "bucket:\u00a0b-1\nprefix: a"}:               "no-break spaces",
		{file: "key:\n\t- a"}:                               "line 2",
		{file: "region: a\n---\nbucket: bbb"}:               "second YAML document",
		{file: "\ninterval: 5"}:                             `line 2: interval: "5" must be a positive duration`,
		{file: "take-over: true"}:                           "pass --take-over once",
		{file: "token: x"}:                                  "IRSAD_TOKEN",
		{env: "IRSAD_ADOPT=true"}:                           "pass --adopt once",
		{env: "IRSAD_NO_IAM=maybe"}:                         `IRSAD_NO_IAM: "maybe" must be true or false`,
		{flags: "--config absent.yaml"}:                     "absent.yaml: no such file",
		{flags: "--bucket s3://name"}:                       "bare name",
		{flags: "--bucket 10.0.0.1"}:                        "S3 refuses",
		{flags: "--bucket name --prefix a/*"}:               "specially",
		{flags: "--prefix a"}:                               "add --bucket",
		{flags: "--audience a,b"}:                           "repeat the setting",
		{flags: "--audience ${aws:userid}"}:                 "or $",
		{flags: "--key="}:                                   "is empty",
		{flags: "--thumbprint abc"}:                         "40 hex digits",
		{flags: "--key-retention 0s"}:                       "positive",
		{flags: "--configmap name"}:                         "NAMESPACE/NAME",
		{flags: "--cluster-name a,b"}:                       "IAM tag",
		{flags: "--state /var/lib"}:                         "--state-dir",
		{flags: "--state secret://a/b --no-cluster"}:        "--no-cluster rules out",
		{flags: "--listen 443"}:                             ":PORT",
		{flags: "--listen :443"}:                            "needs --issuer-url",
		{flags: "--listen :443 --bucket name"}:              "choose one",
		{flags: "--listen :443 --issuer-url u --tls-key k"}: "go together",
	} {
		if _, err := in.load(t); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: want an error with %q, got %v", in, says, err)
		}
	}
}

func TestKeyGivenInPlaceOfItsPathIsNotShown(t *testing.T) {
	for _, in := range []userInput{
		{flags: "--tls-key=-----BEGIN_SECRET"},
		{env: "IRSAD_KEY=LS0tLS1CRUdJSECRET"},
		{env: `IRSAD_KEY={"d":"SECRET","kty":"EC"}`},
		{file: "key: |\n  first\n  SECRET\n"},
	} {
		if _, err := in.load(t); !errors.Is(err, errFileContent) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: got %v", in, err)
		}
	}
}

package setup

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/store"
)

// These are pieces of command lines. The file "kubeconfig" is written by isolate.
const (
	inBucket    = " --bucket b-1 --region eu-west-1"
	atURL       = " --issuer-url https://oidc.example.com"
	served      = " --listen :443" + atURL
	inWebRoot   = " --web-root www" + atURL
	withCluster = " --kubeconfig kubeconfig"
	noCluster   = " --no-cluster"
	otherStore  = " --s3-endpoint https://s3.example.com"
	otherRole   = " --account-role arn:aws:iam::444455556666:role/irsad"
)

// isolate hides the machine's credentials and settings, and moves the test into an empty folder that is also its home.
// It writes a kubeconfig for a server that fails the test on any connection, because wiring makes no call.
func isolate(t *testing.T) {
	t.Helper()
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "KUBE") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("STATE_DIRECTORY", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("KUBECONFIG", "absent")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", "absent")
	t.Setenv("AWS_CONFIG_FILE", "aws-config")
	writeFile(t, "aws-config", "[profile store]\n")

	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("unexpected connection to the API server") }
	server.StartTLS()
	t.Cleanup(server.Close)
	writeFile(t, "kubeconfig", `{current-context: a, contexts: [{name: a, context: {cluster: a}}],
clusters: [{name: a, cluster: {server: "`+server.URL+`"}}]}`)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// newSetup fails the test if the package config refuses the flags, so that a test of a refusal sees only those of this package.
func newSetup(t *testing.T, flags string) *Setup {
	t.Helper()
	flagSet := pflag.NewFlagSet("", pflag.ContinueOnError)
	loader := config.NewLoader(flagSet)
	if err := flagSet.Parse(strings.Fields(flags)); err != nil {
		t.Fatal(err)
	}
	settings, err := loader.Load(func(string) string { return "" })
	if err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	s, err := New(t.Context(), settings, func(string) {})
	if err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	return s
}

// wired returns the parts of `irsad status`, which reads no key file while it is wired.
func wired(t *testing.T, flags string) *Parts {
	t.Helper()
	parts, err := newSetup(t, flags).ForStatus()
	if err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	return parts
}

// locationOf returns where a blob is stored, with ~ for the home folder, or "" for nil.
func locationOf(blob store.Blob) string {
	if blob == nil {
		return ""
	}
	return filepath.ToSlash(strings.Replace(blob.String(), os.Getenv("HOME"), "~", 1))
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func as[T any](t *testing.T, value any) T {
	t.Helper()
	typed, ok := value.(T)
	if !ok {
		t.Fatalf("want a %T, got a %T", typed, value)
	}
	return typed
}

// A refusal is a command line that must fail with an error that names a flag, and a similar one that must be accepted.
type refusal struct{ refused, names, accepted string }

func checkRefusals(t *testing.T, command func(*Setup) error, refusals []refusal) {
	t.Helper()
	for _, r := range refusals {
		if err := command(newSetup(t, r.refused)); err == nil || !strings.Contains(err.Error(), r.names) {
			t.Errorf("%s: want an error that names %s, got %v", r.refused, r.names, err)
		}
		if err := command(newSetup(t, r.accepted)); err != nil {
			t.Errorf("%s: %v", r.accepted, err)
		}
	}
}

// errorOf adapts a method such as (*Setup).ForStatus for checkRefusals.
func errorOf[T any](method func(*Setup) (T, error)) func(*Setup) error {
	return func(s *Setup) error {
		_, err := method(s)
		return err
	}
}

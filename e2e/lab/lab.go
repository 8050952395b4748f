// Package lab runs real servers on loopback, for tests and the demo: etcd,
// kube-apiserver, moto and MinIO, behind a proxy that gives them AWS's host
// names. irsad is told nothing but what a user behind a proxy would tell it.
//
// Setting up cannot be recovered from, so the package panics where it fails.
package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

// Programs are those of the whole chain. scripts/lab-path installs them.
var Programs = []string{"etcd", "kube-apiserver", "kubectl", "moto_server", "minio", "aws", "openssl", "envsubst", "curl"}

// Machines stands, among programs, for the kernel's leave to make a Machine.
const Machines = "user namespaces"

// Missing returns those of programs that are not on PATH.
func Missing(programs ...string) []string {
	return slices.DeleteFunc(slices.Clone(programs), func(name string) bool {
		if name == Machines {
			return hasMachines()
		}
		_, err := exec.LookPath(name)
		return err == nil
	})
}

// A Lab holds what tests share. It is safe for concurrent use.
type Lab struct {
	// CA stands for the public CAs. Children have it as their system store.
	CA *CA

	dir        string
	moto, etcd func() string
	// buckets maps a bucket's name to its bucketHome. Names are global, as on AWS.
	buckets sync.Map

	mu       sync.Mutex
	cleanups []func()
}

// New starts nothing yet; servers start when first needed.
func New() *Lab {
	l := &Lab{dir: must(os.MkdirTemp("", "irsad-lab-"))}
	l.CA = l.NewCA("Lab public root")
	l.moto, l.etcd = sync.OnceValue(l.startMoto), sync.OnceValue(l.startEtcd)
	return l
}

// Close stops all that the lab started, and removes its files.
func (l *Lab) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.cleanups = nil
	_ = os.RemoveAll(l.dir)
}

func (l *Lab) onClose(cleanup func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, cleanup)
}

// Dir returns a new, empty folder.
func (l *Lab) Dir() string { return must(os.MkdirTemp(l.dir, "")) }

// File returns the path of a new file.
func (l *Lab) File(name string, content []byte) string {
	path := filepath.Join(l.Dir(), name)
	check(os.WriteFile(path, content, 0o600))
	return path
}

// Env returns a child's whole environment: a new HOME, and nothing inherited but PATH.
func (l *Lab) Env() []string {
	return append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + l.Dir(), "AWS_EC2_METADATA_DISABLED=true",
		"SSL_CERT_FILE=" + l.CA.File, "SSL_CERT_DIR=" + filepath.Dir(l.CA.File), "AWS_CA_BUNDLE=" + l.CA.File, "CURL_CA_BUNDLE=" + l.CA.File,
	}, l.instrumentsEnv()...)
}

// BuildIrsad builds the binary as it ships, unless it is to have instruments, and returns its path.
func (l *Lab) BuildIrsad() string {
	env, flags := instruments()
	return l.build("cmd/irsad", env, flags)
}

// Build is for any program of the module.
func (l *Lab) Build(program string) string { return l.build(program, nil, nil) }

func (l *Lab) build(program string, env, flags []string) string {
	binary := filepath.Join(l.Dir(), filepath.Base(program))
	env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0"}, env)
	if result := Run(env, "go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"github.com/irsad/irsad/" + program})...); result.Code != 0 {
		panic(result.Stderr)
	}
	return binary
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

package setup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
)

// Where state lives. These names are part of the stored format.
const (
	stateFolder   = ".irsad"
	ledgerObject  = stateFolder + "/" + ledgerFile
	ledgerFile    = "ledger.json"
	caFile        = "ca.pem"
	caPublicFile  = "ca.crt"
	nodeFile      = "node.json"
	spareDir      = "spare"
	defaultSecret = "irsad-state"
	caSuffix      = "-ca"
)

// state puts the ledger where every process that hosts this issuer will find it.
func (s *Setup) state(cluster *client.Client) config.State {
	switch c := s.config; {
	case s.fleet != nil:
		return s.fleet.state
	case c.State != config.State{}:
		return c.State
	case c.Bucket != "":
		return config.State{Bucket: c.Bucket, Prefix: c.Prefix}
	case cluster == nil:
	case s.foundNode:
		return config.State{Secret: kube.ObjectName{Namespace: "kube-system", Name: defaultSecret}}
	case cluster.Place().PodNamespace != "" && c.StateDir == "":
		return config.State{Secret: kube.ObjectName{Namespace: cluster.Place().PodNamespace, Name: defaultSecret}}
	}
	return config.State{InDir: true}
}

func ledgerKey(state config.State) string { return stateKey(state, ledgerFile) }

func stateKey(state config.State, name string) string {
	return path.Join(state.Prefix, stateFolder, name)
}

func (s *Setup) ledger(state config.State, cluster *client.Client) (store.Blob, error) {
	if s.member != nil {
		return s.MemberLedger(s.member.Name)
	}
	return s.blob(state, ledgerFile, cluster)
}

// blob is one file of the state.
func (s *Setup) blob(state config.State, name string, cluster *client.Client) (store.Blob, error) {
	switch {
	case state.Bucket != "":
		return s3store.Object{
			Client: s.store.S3(), Bucket: state.Bucket, Key: stateKey(state, name),
			ContentType: "application/json", CacheControl: "no-store", Exposure: s3store.Exposure{Encryption: s.ledgerEncryption(state.Bucket)},
		}, nil
	case state.Secret.Name != "":
		return secretstore.Secret{Client: cluster, Name: state.Secret, Key: path.Base(name), Setting: "state"}, nil
	}
	dir, err := s.stateDir()
	return filestore.File{Path: filepath.Join(dir, filepath.FromSlash(name)), Mode: 0o600}, err
}

// digestOf tells apart the files of several issuers in one folder or Secret.
func digestOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:8])
}

// spare is kept in a folder that was named, or that holds the ledger anyway. A daemon
// also uses the default one, unless it runs in a pod, which has none to write to.
func (s *Setup) spare(options *reconcile.Options, state config.State, mode mode) (spare reconcile.Spare) {
	cluster := options.Sources.Cluster
	isInPod := os.Getenv("KUBERNETES_SERVICE_HOST") != "" || cluster != nil && cluster.Place().PodNamespace != ""
	dir, err := s.stateDir()
	if err != nil || s.fleet != nil || s.namedStateDir() == "" && !state.InDir && (!mode.isDaemon || isInPod) {
		return spare
	}
	dir = filepath.Join(dir, spareDir)
	// A server's shared state has the folder's top to itself, by which checkNotShared knows it.
	if s.config.Listen == "" || state.InDir || s.namedStateDir() == "" || holdsOthersLedger(dir, options.Issuer) {
		dir = filepath.Join(dir, digestOf(options.Issuer.URL(), options.Ledger.String()))
	}
	file := func(name string) store.Blob { return filestore.File{Path: filepath.Join(dir, name), Mode: 0o600} }
	spare.Ledger = file(ledgerFile)
	if state.Secret.Name != "" {
		spare.CA = file(caFile)
	}
	if mode.isDaemon {
		spare.Node = file(nodeFile)
	}
	return spare
}

func holdsOthersLedger(dir string, iss issuer.Issuer) bool {
	snapshot, _ := filestore.File{Path: filepath.Join(dir, ledgerFile)}.Read(context.Background()) // One that cannot be read is nobody's.
	held, err := ledger.Decode(snapshot.Data, snapshot.Written)
	return err == nil && held.Issuer != iss.URL()
}

// ledgerForElsewhere is named after the issuer, as one machine may register many, and serve one itself.
func ledgerForElsewhere(iss issuer.Issuer) string { return "ledger-" + digestOf(iss.URL()) + ".json" }

func (s *Setup) addLedgerForElsewhere(options *reconcile.Options) {
	name, cluster := ledgerForElsewhere(options.Issuer), options.Sources.Cluster
	options.LedgerInSecret = func(secret kube.ObjectName) store.Blob {
		return secretstore.Secret{Client: cluster, Name: secret, Key: name, Setting: "state"}
	}
	state := s.state(cluster)
	blob, err := s.blob(state, name, cluster)
	switch dir := s.namedStateDir(); {
	case err != nil:
		options.NoLedger = err
	case state.Secret.Name != "" && dir != "":
		options.Ledger = secretstore.IfForbidden{Blob: blob, Otherwise: filestore.File{Path: filepath.Join(dir, name), Mode: 0o600}}
	default:
		options.Ledger = blob
	}
}

// checkNotShared keeps a change of settings from giving a node state of its own by default.
func (s *Setup) checkNotShared(state config.State) error {
	dir := s.namedStateDir()
	if _, err := os.Stat(filepath.Join(dir, spareDir, ledgerFile)); err == nil && dir != "" && state.InDir && !s.config.IsGiven("state") && s.fleet == nil {
		return fmt.Errorf("%s shows that this node has shared its ledger, but these settings would give it one of its own; say which with --state", filepath.Join(dir, spareDir))
	}
	return nil
}

func (s *Setup) namedStateDir() string {
	return cmp.Or(s.config.StateDir, os.Getenv("STATE_DIRECTORY"))
}

func (s *Setup) stateDir() (string, error) {
	if dir := s.namedStateDir(); dir != "" {
		return dir, nil
	}
	if base := os.Getenv("XDG_STATE_HOME"); base != "" {
		return filepath.Join(base, "irsad"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is no home folder to keep the ledger in; pass --state-dir")
	}
	return filepath.Join(home, ".local", "state", "irsad"), nil
}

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
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/filestore"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/store/secretstore"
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
	spareFolder   = "spare"
	defaultSecret = "irsad-state"
	caSuffix      = "-ca"
)

// statePlace puts the ledger where every process that hosts this issuer will find it.
func (s *Setup) statePlace(cluster *client.Client) config.State {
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

// storage is for an issuer that irsad hosts. It has no spare yet.
func (s *Setup) storage(place config.State, cluster *client.Client) (state.Storage, error) {
	blob, err := s.ledger(place, cluster)
	isBesideDocuments := place.Bucket != "" && place.Bucket == s.config.Bucket && !s.config.Fleet.ClusterBuckets
	return state.Storage{Ledger: blob, IsBucketCreatedLater: isBesideDocuments}, err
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

// spareDir returns the folder for this node's copy of the state, or "" if it keeps none. That is a folder which was named, or
// which holds the ledger anyway. A daemon also uses the default one, unless it runs in a pod, which has none to write to.
func (s *Setup) spareDir(iss issuer.Issuer, stored store.Blob, place config.State, cluster *client.Client, mode mode) string {
	isInPod := os.Getenv("KUBERNETES_SERVICE_HOST") != "" || cluster != nil && cluster.Place().PodNamespace != ""
	hasFolder := s.namedStateDir() != "" || place.InDir || mode.isDaemon && !isInPod
	dir, err := s.stateDir()
	if err != nil || s.fleet != nil || !hasFolder {
		return ""
	}
	dir = filepath.Join(dir, spareFolder)
	// A server whose state is shared has the top of the folder to itself, and checkNotShared knows it by that.
	if s.config.Listen == "" || place.InDir || s.namedStateDir() == "" || holdsOthersLedger(dir, iss) {
		return filepath.Join(dir, digestOf(iss.URL(), stored.String()))
	}
	return dir
}

func spareIn(dir string, mode mode) state.Spare {
	spare := state.Spare{Ledger: privateFileIn(dir, ledgerFile)}
	if mode.isDaemon {
		spare.Node = privateFileIn(dir, nodeFile)
	}
	return spare
}

// privateFileIn returns nil if dir is "".
func privateFileIn(dir, name string) store.Blob {
	if dir == "" {
		return nil
	}
	return filestore.File{Path: filepath.Join(dir, name), Mode: 0o600}
}

func holdsOthersLedger(dir string, iss issuer.Issuer) bool {
	snapshot, _ := filestore.File{Path: filepath.Join(dir, ledgerFile)}.Read(context.Background()) // One that cannot be read is nobody's.
	held, err := ledger.Decode(snapshot.Data, snapshot.Written)
	return err == nil && held.Issuer != iss.URL()
}

// ledgerForElsewhere is named after the issuer, as one machine may register many, and serve one itself.
func ledgerForElsewhere(iss issuer.Issuer) string { return "ledger-" + digestOf(iss.URL()) + ".json" }

// storageForExternal is for documents that someone else hosts. It also returns the way to this issuer's ledger in any Secret.
func (s *Setup) storageForExternal(iss issuer.Issuer, cluster *client.Client) (state.Storage, func(kube.ObjectName) store.Blob) {
	name := ledgerForElsewhere(iss)
	inSecret := func(secret kube.ObjectName) store.Blob {
		return secretstore.Secret{Client: cluster, Name: secret, Key: name, Setting: "state"}
	}
	place := s.statePlace(cluster)
	blob, err := s.blob(place, name, cluster)
	if err != nil {
		return state.Storage{NoLedgerReason: err}, inSecret
	}
	if dir := s.namedStateDir(); dir != "" && place.Secret.Name != "" {
		blob = secretstore.IfForbidden{Blob: blob, Otherwise: privateFileIn(dir, name)}
	}
	return state.Storage{Ledger: blob}, inSecret
}

// checkNotShared keeps a change of settings from giving a node state of its own by default.
func (s *Setup) checkNotShared(state config.State) error {
	dir := s.namedStateDir()
	if _, err := os.Stat(filepath.Join(dir, spareFolder, ledgerFile)); err == nil && dir != "" && state.InDir && !s.config.IsGiven("state") && s.fleet == nil {
		return fmt.Errorf("%s shows that this node has shared its ledger, but these settings would give it one of its own; say which with --state", filepath.Join(dir, spareFolder))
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

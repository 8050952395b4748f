package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/filestore"
	"github.com/irsad/irsad/issuer"
)

// spareDir returns the folder for this machine's spare copy of the state, or "" if it keeps none. A copy is kept if a state
// folder is named, or holds the ledger anyway. A daemon also uses the default folder, except in a pod, where that is not writable.
func (s *Setup) spareDir(iss issuer.Issuer, stored store.Blob, place config.State, cluster *client.Client, mode mode) string {
	isInPod := os.Getenv("KUBERNETES_SERVICE_HOST") != "" || cluster != nil && cluster.Place().PodNamespace != ""
	hasFolder := s.namedStateDir() != "" || place.InDir || mode.isDaemon && !isInPod
	dir, err := s.stateDir()
	if err != nil || s.fleet != nil || !hasFolder {
		return ""
	}
	dir = filepath.Join(dir, spareFolder)
	// Only a server whose ledger is in a Secret or a bucket uses the top of the folder, which is how checkNotShared recognises it.
	if s.config.Listen == "" || place.InDir || s.namedStateDir() == "" || holdsOtherIssuersLedger(dir, iss) {
		return filepath.Join(dir, digestOf(iss.URL(), stored.String()))
	}
	return dir
}

// spareIn returns the files of the spare copy in dir, which may be "". Only a daemon records what it has proven about its node.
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

func holdsOtherIssuersLedger(dir string, iss issuer.Issuer) bool {
	// A file that cannot be read fails to decode, and so belongs to no issuer.
	snapshot, _ := filestore.File{Path: filepath.Join(dir, ledgerFile)}.Read(context.Background())
	held, err := ledger.Decode(snapshot.Data, snapshot.Written)
	return err == nil && held.Issuer != iss.URL()
}

// checkNotShared refuses to default to a local ledger on a node whose spare copy shows that it has used a shared one.
// Otherwise a change of settings would silently split the node from the other servers of its issuer.
func (s *Setup) checkNotShared(place config.State) error {
	dir := s.namedStateDir()
	if dir == "" || !place.InDir || s.config.IsGiven("state") || s.fleet != nil {
		return nil
	}
	spareDir := filepath.Join(dir, spareFolder)
	if _, err := os.Stat(filepath.Join(spareDir, ledgerFile)); err == nil {
		return fmt.Errorf("%s shows that this node has shared its ledger, but these settings would give it one of its own; "+
			"choose the ledger with --state", spareDir)
	}
	return nil
}

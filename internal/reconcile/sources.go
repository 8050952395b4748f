package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/irsad/irsad/internal/cluster"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// apiServerSource is the name of that source; a file's is its path.
const apiServerSource = "api-server"

// Sources are where keys come from. They are safe for concurrent use.
type Sources struct {
	ClusterName string
	// Cluster is nil if there is none.
	Cluster *cluster.Client
	files   []keyFile
}

type keyFile struct {
	path string
	read func() (keys.Set, error)
}

// NewSources reads nothing yet.
func NewSources(clusterName string, client *cluster.Client, keyFiles []string) *Sources {
	s := &Sources{ClusterName: clusterName, Cluster: client}
	for _, path := range keyFiles {
		read := func() (keys.Set, error) { return keys.ReadFile(path) }
		// A pipe, as from <(kubectl ...), has its content only once.
		if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
			read = sync.OnceValues(read)
		}
		s.files = append(s.files, keyFile{path: path, read: read})
	}
	return s
}

// Check fails if there is no source at all.
func (s *Sources) Check() error {
	if s.Cluster == nil && len(s.files) == 0 {
		return errors.New("--no-cluster leaves no source of keys; name the service-account key with --key FILE")
	}
	return nil
}

// A view is one look at every source.
type view struct {
	ledger.Sighting
	// seen is the keys of all sources together, unless clash says why they cannot be.
	seen            keys.Set
	clash           error
	answers         []answer
	clusterAnswered bool
	// fileErr and clusterErr are those of the sources that failed.
	fileErr, clusterErr error
}

type answer struct {
	source string
	keys   keys.Set
}

// FileKeys returns the keys of the files that could be read, and the errors of the others.
func (s *Sources) FileKeys() (keys.Set, error) {
	v := s.lookAtFiles()
	return v.FromFiles, v.fileErr
}

// Keys returns the keys of all sources, or fails if any source does.
func (s *Sources) Keys(ctx context.Context) (keys.Set, error) {
	v := s.look(ctx)
	if err := cmp.Or(s.Check(), v.err()); err != nil {
		return keys.Set{}, err
	}
	return v.seen, nil
}

func (s *Sources) lookAtFiles() view {
	v := view{Sighting: ledger.Sighting{ClusterName: s.ClusterName}}
	for _, file := range s.files {
		set, err := file.read()
		if err != nil {
			v.fileErr = errors.Join(v.fileErr, err)
			continue
		}
		union, err := keys.NewSet(slices.Concat(v.FromFiles.Keys(), set.Keys())...)
		if err != nil {
			// Which of two files has the right key under that ID, nobody can tell.
			return view{Sighting: ledger.Sighting{ClusterName: s.ClusterName}, fileErr: fmt.Errorf("key file %s, with those before it: %w", file.path, err)}
		}
		v.FromFiles, v.answers = union, append(v.answers, answer{file.path, set})
	}
	return v
}

func (s *Sources) look(ctx context.Context) view {
	v := s.lookAtFiles()
	if s.Cluster != nil {
		v.clusterErr = s.askCluster(ctx, &v)
	}
	v.seen, v.clash = v.Keys()
	v.Complete = v.fileErr == nil && v.clusterErr == nil
	return v
}

func (s *Sources) askCluster(ctx context.Context, v *view) error {
	set, err := s.Cluster.Keys(ctx)
	if err != nil {
		return err
	}
	uid, err := s.Cluster.UID(ctx)
	if err != nil {
		return err
	}
	v.FromCluster, v.ClusterUID, v.clusterAnswered = set, uid, true
	if set.Len() > 0 {
		v.answers = slices.Insert(v.answers, 0, answer{apiServerSource, set})
	} else if len(s.files) == 0 {
		return errors.New("the API server has no JWKS endpoint, which is so while its --service-account-issuer is not an https URL; pass its --service-account-key-file as --key")
	}
	return nil
}

func (v view) err() error {
	if v.clash != nil {
		return fmt.Errorf("the key files and the API server: %w", v.clash)
	}
	return errors.Join(v.fileErr, v.clusterErr)
}

func (v view) sourcesOf(key keys.Key) []string {
	sources := []string{}
	for _, a := range v.answers {
		if a.keys.Has(key) {
			sources = append(sources, a.source)
		}
	}
	return sources
}

func (v view) String() string {
	if len(v.answers) == 0 {
		return "no source"
	}
	parts := make([]string, len(v.answers))
	for i, a := range v.answers {
		parts[i] = fmt.Sprintf("%d from %s", a.keys.Len(), a.source)
	}
	return strings.Join(parts, ", ")
}

// warnings are about file keys that nothing confirms.
func (v view) warnings() []Warning {
	var warnings []Warning
	for _, key := range v.FromFiles.Without(v.FromCluster).Keys() {
		where := fmt.Sprintf("key %s from %s", key.ID(), strings.Join(v.sourcesOf(key), ", "))
		switch {
		case v.clusterAnswered:
			warnings = append(warnings, Warning{UnlistedKey, "no API server lists the " + where + "; whoever holds it can take every role, so stop passing it unless the cluster signs with it or is about to"})
		case key.ID() != key.Fingerprint():
			warnings = append(warnings, Warning{UnlistedKey, "the " + where + " would have the ID " + key.Fingerprint() + " at kube-apiserver; unless an external signer chose its ID, remove its \"kid\""})
		}
	}
	return warnings
}

// lookAtSources is the keys step.
func (p *pass) lookAtSources(ctx context.Context) {
	p.view = p.Sources.look(ctx)
	// A node that has lost both key file and API server was reset, and may join another cluster next.
	if errors.Is(p.view.fileErr, fs.ErrNotExist) && p.view.clusterErr != nil {
		p.proof = ledger.Proof{}
	}
	if client := p.Sources.Cluster; client != nil {
		place := client.Place()
		p.result.Cluster = &Cluster{Context: place.Context, Server: place.Server, UID: p.view.ClusterUID}
	}
	if err := p.view.err(); err != nil {
		p.fail(StepKeys, err)
	} else {
		p.record(Step{Name: StepKeys, Status: OK, Detail: p.view.String()})
	}
}

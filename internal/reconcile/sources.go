package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// apiServerSource is the name of that source; a file's is its path.
const apiServerSource = "api-server"

// clusterGrace is time enough for a sound API server to object that a node has changed clusters.
const clusterGrace = 300 * time.Millisecond

// Sources are where keys come from. They are safe for concurrent use.
type Sources struct {
	ClusterName string
	// Cluster is nil if there is none.
	Cluster *client.Client
	// NodeFile is the key file that --distro chose, or "". IsNodesCluster is whether it also chose the kubeconfig.
	NodeFile       string
	IsNodesCluster bool

	servers apiServers
	files   []keyFile
}

// NewSources reads nothing yet.
func NewSources(clusterName string, cluster *client.Client, keyFiles []string) *Sources {
	s := &Sources{ClusterName: clusterName, Cluster: cluster}
	if cluster != nil {
		s.servers = liveCluster{cluster}
	}
	for _, path := range keyFiles {
		s.files = append(s.files, newKeyFile(path))
	}
	return s
}

// Add makes one more source of something that is read as a key file is.
func (s *Sources) Add(name string, read func() (keys.Set, error)) {
	s.files = append(s.files, keyFile{name, read})
}

// Check fails if there is no source at all.
func (s *Sources) Check() error {
	if s.servers == nil && len(s.files) == 0 {
		return errors.New("--no-cluster leaves no source of keys; name the service-account key with --key FILE")
	}
	return nil
}

// FileKeys returns the keys of the files that could be read, and the errors of the others.
func (s *Sources) FileKeys() (keys.Set, error) {
	v := s.lookAtFiles()
	return v.FromFiles, v.fileErr
}

// Keys returns the keys of all sources, or fails if any source does.
func (s *Sources) Keys(ctx context.Context) (keys.Set, error) {
	v := s.look(ctx, nil)
	if err := cmp.Or(s.Check(), v.err()); err != nil {
		return keys.Set{}, err
	}
	return v.WithoutFileKeys(v.UnusedKeys()).Keys()
}

func (s *Sources) hasClusterOf(other *Sources) bool {
	if s.servers == nil || other.servers == nil {
		return false
	}
	place, former := s.servers.Place(), other.servers.Place()
	return place.Server == former.Server && place.Context == former.Context
}

func (s *Sources) hasFilesOf(other *Sources) bool {
	return slices.EqualFunc(s.files, other.files, func(a, b keyFile) bool { return a.path == b.path })
}

func (s *Sources) lookAtFiles() view {
	v := view{Sighting: ledger.Sighting{ClusterName: s.ClusterName, IsNodesCluster: s.IsNodesCluster}}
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
		if file.path == s.NodeFile {
			v.FromNode = set
		}
	}
	return v
}

// look reads the files last, so that they are fresh however long the cluster took.
func (s *Sources) look(ctx context.Context, isUrgent func(keys.Set) bool) view {
	var survey client.Survey
	if s.servers != nil {
		survey = s.askCluster(ctx, isUrgent)
	}
	v := s.lookAtFiles()
	if s.servers != nil {
		v.addSurvey(survey, len(s.files) > 0)
	}
	v.seen, v.clash = v.Keys()
	v.taken, v.Complete = true, v.fileErr == nil && v.clusterErr == nil && survey.Doubt() == nil
	return v
}

// askCluster stops waiting once the files have had an urgent key for clusterGrace.
func (s *Sources) askCluster(ctx context.Context, isUrgent func(keys.Set) bool) client.Survey {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if isUrgent != nil && len(s.files) > 0 {
		go func() {
			for pause(ctx, clusterGrace/3) {
				if isUrgent(s.lookAtFiles().FromFiles) && pause(ctx, clusterGrace*2/3) {
					cancel(fmt.Errorf("%w yet, and a new key in a file does not wait", kube.ErrNoAnswer))
				}
			}
		}()
	}
	return s.servers.Survey(ctx)
}

// watchSources takes a look, and keeps the process's proof in step with it.
func (p *pass) watchSources(ctx context.Context) {
	var isUrgent func(keys.Set) bool
	if p.proof.Holds() {
		isUrgent = p.IsNews
	}
	p.view = p.Sources.look(ctx, isUrgent)
	p.proof = p.proof.Follow(p.view.Sighting)
	// A node that has lost both key file and API server was reset, and may join another cluster next.
	if errors.Is(p.view.fileErr, fs.ErrNotExist) && p.view.clusterErr != nil {
		p.proof = ledger.Proof{}
	}
}

// lookAtSources is the keys step.
func (p *pass) lookAtSources(ctx context.Context) {
	p.watchSources(ctx)
	if cluster := p.Sources.Cluster; cluster != nil {
		p.result.Cluster = p.view.describeCluster(cluster.Place())
	}
	if err := p.view.err(); err != nil {
		p.fail(StepKeys, err)
	} else {
		p.record(Step{Name: StepKeys, Status: OK, Detail: p.view.String()})
	}
}

// Package source finds out which service-account signing keys a cluster has, from key files and from its API servers.
//
// Start with [Sources.Look], which asks every source once and returns a [View]. The folders below implement the two
// kinds of source: keyfile and apiserver.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// A File is a source that answers at once and has no identity of its own, such as a key file or a Secret's content.
type File struct {
	// Name is what results and messages call the source.
	Name string
	// Read must be safe for concurrent use. Its error wraps fs.ErrNotExist if the file may yet be written.
	Read func() (keys.Set, error)
}

// A Cluster is the API servers of one cluster. It must be safe for concurrent use.
type Cluster interface {
	// Connection is zero until the kubeconfig could be read.
	Connection() Connection
	// Survey asks every API server for its keys. Each failure is in its server's Answer, marked if it is transient.
	Survey(context.Context) Survey
	// SigningIssuer returns the "iss" of new tokens, or "" if the API server does not say.
	SigningIssuer(context.Context) string
}

// A Connection says how irsad reaches a cluster.
type Connection struct {
	Server string
	// Context is the kubeconfig's context, if a kubeconfig is used.
	Context string
	// ServiceAccount and Token are set if irsad signs in with a ServiceAccount's token.
	ServiceAccount kube.ObjectName
	Token          token.Token
}

// Sources are all the places from which one issuer's keys come. They are safe for concurrent use.
type Sources struct {
	ClusterName string
	// Cluster is nil with --no-cluster.
	Cluster Cluster
	Files   []File
	// NodeFile names the File that --distro chose, or is "".
	NodeFile string
	// IsKubeconfigFromDistro is whether --distro also chose the kubeconfig.
	IsNodesCluster bool
	// TokenAccount is the ServiceAccount for which irsad requests tokens. The default is irsad's own.
	TokenAccount kube.ObjectName
}

// CheckNotEmpty fails if there is no source at all.
func (s Sources) CheckNotEmpty() error {
	if s.Cluster == nil && len(s.Files) == 0 {
		return errors.New("--no-cluster leaves no source of keys; name the service-account key with --key FILE")
	}
	return nil
}

// FileKeys returns the keys of the files that could be read, and the errors of the others.
func (s Sources) FileKeys() (keys.Set, error) {
	view := s.lookAtFiles()
	return view.FromFiles, view.FileErr
}

// Keys returns the keys of all sources. It fails if any source does.
func (s Sources) Keys(ctx context.Context) (keys.Set, error) {
	view := s.Look(ctx)
	if err := cmp.Or(s.CheckNotEmpty(), view.Err()); err != nil {
		return keys.Set{}, err
	}
	return view.WithoutFileKeys(view.UnusedKeys()).Keys()
}

// HasSameCluster reports whether both lead to an API server in the same way.
func (s Sources) HasSameCluster(other Sources) bool {
	if s.Cluster == nil || other.Cluster == nil {
		return false
	}
	own := s.Cluster.Connection()
	others := other.Cluster.Connection()
	return own.Server == others.Server && own.Context == others.Context
}

// HasSameFiles reports whether both name the same key files.
func (s Sources) HasSameFiles(other Sources) bool {
	return slices.EqualFunc(s.Files, other.Files, func(a, b File) bool { return a.Name == b.Name })
}

// Look asks every source. It reads the files last, so that they are fresh however long the cluster took.
func (s Sources) Look(ctx context.Context) View {
	var survey Survey
	if s.Cluster != nil {
		survey = s.Cluster.Survey(ctx)
	}
	view := s.lookAtFiles()
	if s.Cluster != nil {
		view.addSurvey(survey, len(s.Files) > 0)
	}
	view.Seen, view.Clash = view.Keys()
	view.Complete = view.FileErr == nil && view.ClusterErr == nil && survey.Err() == nil
	return view
}

// clusterGrace is how long a new key in a file waits for the API server. A healthy API server
// needs no longer to show that the node has joined another cluster.
const clusterGrace = 300 * time.Millisecond

// LookUntilNewKey is Look, but stops waiting for the cluster soon after the files have a key for which isNew is true.
// A control plane that is restarting with a new key then gets that key published before its API server is back.
func (s Sources) LookUntilNewKey(ctx context.Context, isNew func(keys.Set) bool) View {
	if s.Cluster == nil || len(s.Files) == 0 {
		return s.Look(ctx)
	}
	surveyCtx, stopWaiting := context.WithCancelCause(ctx)
	defer stopWaiting(nil)
	go func() {
		const pollsPerGrace = 3
		pollsSinceNewKey := 0
		_ = wait.PollUntilContextCancel(surveyCtx, clusterGrace/pollsPerGrace, false, func(context.Context) (bool, error) {
			if pollsSinceNewKey > 0 || isNew(s.lookAtFiles().FromFiles) {
				pollsSinceNewKey++
			}
			return pollsSinceNewKey == pollsPerGrace, nil
		}) // It fails only when the survey has ended by itself.
		stopWaiting(fmt.Errorf("%w yet, and a new key in a file does not wait", kube.ErrNoAnswer))
	}()
	return s.Look(surveyCtx)
}

func (s Sources) lookAtFiles() View {
	view := View{Observation: ledger.Observation{ClusterName: s.ClusterName, IsKubeconfigFromDistro: s.IsNodesCluster}}
	for _, file := range s.Files {
		set, err := file.Read()
		if err != nil {
			view.FileErr = errors.Join(view.FileErr, err)
			continue
		}
		view.FromFiles, err = keys.NewSet(slices.Concat(view.FromFiles.Keys(), set.Keys())...)
		if err != nil {
			// Two files have different keys under one ID. Nothing says which is right, so no file counts.
			err = fmt.Errorf("key file %s, with those before it: %w", file.Name, err)
			return View{Observation: ledger.Observation{ClusterName: s.ClusterName}, FileErr: err}
		}
		view.listings = append(view.listings, listing{source: file.Name, keys: set})
		if file.Name == s.NodeFile {
			view.FromNode = set
		}
	}
	return view
}

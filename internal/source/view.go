package source

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/keys"
)

// APIServerName is what results call the API servers as a source. A file is called by its path.
const APIServerName = "api-server"

// A View is what all sources showed at one moment. Keys and errors come together, as some sources answer while others fail.
type View struct {
	// Observation is the part that the ledger's rules judge.
	ledger.Observation
	// Seen is the union of all sources' keys. It is empty if there is a Clash.
	Seen keys.Set
	// Clash is set if a file and the API server have different keys under one ID.
	Clash error
	// FileErr and ClusterErr are the errors of the sources that failed.
	FileErr, ClusterErr error

	Survey Survey
	// ClusterAnswered is whether the kubeconfig's address answered. Everything else in the cluster is reached through it.
	ClusterAnswered bool
	// MissingReplicas is set if no replica answered, although the ledger says that they have before.
	MissingReplicas error

	listings []listing
}

// A listing is the keys of one source.
type listing struct {
	source string
	keys   keys.Set
}

// addSurvey takes the keys of every server that answered, even if others did not.
func (v *View) addSurvey(survey Survey, hasFiles bool) {
	union, clash := survey.Keys()
	v.Survey = survey
	v.ClusterAnswered = survey.ViaKubeconfig[0].Err == nil
	v.FromCluster = union
	v.ClusterUID = survey.UID
	v.ClusterErr = errors.Join(survey.namedFailures()...)
	switch {
	case survey.AreReplicasSilent:
		v.Replicas = ledger.NoneAnswered
	case len(Successful(survey.Replicas)) > 0:
		v.Replicas = ledger.SomeAnswered
	}
	switch {
	case clash != nil:
		v.ClusterErr = fmt.Errorf("the API servers: %w", clash)
	case union.Len() > 0:
		v.listings = slices.Insert(v.listings, 0, listing{source: APIServerName, keys: union})
	case v.ClusterErr == nil && !hasFiles:
		v.ClusterErr = errors.New("the API server has no JWKS endpoint, because its --service-account-issuer is not an https URL; " +
			"pass its --service-account-key-file as --key")
	}
}

// Narrow replaces the view's keys with a subset of them: those that count.
func (v *View) Narrow(subset ledger.Observation) {
	v.Observation = subset
	if v.Clash == nil {
		v.Seen, _ = subset.Keys() // Fewer keys cannot clash.
	}
}

// DropCluster treats an API server that failed after it had listed its keys as one that never answered.
func (v *View) DropCluster(cause error) {
	filesOnly := v.Observation
	filesOnly.FromCluster = keys.Set{}
	filesOnly.ClusterUID = ""
	filesOnly.Complete = false
	v.Narrow(filesOnly)
	v.ClusterErr = cause
	v.ClusterAnswered = false
}

// Err joins the errors of the sources. It is transient only if every one of them is.
func (v View) Err() error {
	if v.Clash != nil {
		return plan.Permanent(fmt.Errorf("the key files and the API server: %w", v.Clash))
	}
	err := errors.Join(v.FileErr, v.ClusterErr)
	// An installer may be about to write a file that is missing.
	mayFilesRecover := v.FileErr == nil || errors.Is(v.FileErr, fs.ErrNotExist)
	isPermanent := func(err error) bool { return err != nil && !plan.IsTransient(err) }
	if mayFilesRecover && !isPermanent(v.ClusterErr) && !slices.ContainsFunc(v.Survey.namedFailures(), isPermanent) {
		return plan.Transient(err)
	}
	return plan.Permanent(err)
}

// SourcesOf names the sources that show key. It names single API servers only where they differ.
func (v View) SourcesOf(key keys.Key) []string {
	sources := []string{}
	for _, listing := range v.listings {
		if listing.keys.Has(key) {
			sources = append(sources, listing.source)
		}
	}
	servers, lacking := v.Survey.ServersListing(key)
	if len(lacking) > 0 && len(v.Survey.Replicas) > 0 {
		sources = append(sources, servers...)
	}
	return sources
}

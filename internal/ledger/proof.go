package ledger

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/irsad/irsad/keys"
)

// A Proof is what a process has shown about its sources. It lasts for the
// owner's term, so that a proven source may replace all of its keys at once.
//
// The two kinds of source are proven apart. Otherwise a right key file would let in
// the keys of a wrong kubeconfig context, and a right context those of a wrong file.
type Proof struct {
	term           string
	cluster, files bool
	// fileKeys are the fingerprints that the proven files last showed. They prove the same files after a restart.
	fileKeys []string
	// nodeKeys are the last content of the node's own key file.
	// isAhead is whether that has changed since the API server last listed one of its keys.
	nodeKeys keys.Set
	isAhead  bool
}

// Holds reports whether any source is proven. A process with none may only mend the documents from the ledger.
func (p Proof) Holds() bool { return p.cluster || p.files }

// Follow notes what the files show now. It needs no ledger, so it also works while the store is down.
func (p Proof) Follow(s Sighting) Proof {
	if p.files && s.FromFiles.Len() > 0 {
		p.fileKeys = fingerprintsOf(s.FromFiles)
	}
	if s.FromNode.Len() > 0 {
		hasChanged := p.files && p.nodeKeys.Len() > 0 && !p.nodeKeys.Equal(s.FromNode)
		p.isAhead = (p.isAhead || hasChanged) && !s.FromNode.Overlaps(s.FromCluster)
		p.nodeKeys = s.FromNode
	}
	return p
}

// After returns what still holds once the settings were read again. A proof is never handed to another source.
func (p Proof) After(hasSameCluster, hasSameFiles bool) Proof {
	p.cluster, p.files = p.cluster && hasSameCluster, p.files && hasSameFiles
	return p
}

func (l Ledger) prove(e Evidence) (Proof, error) {
	proof := Proof{term: l.Owner.Term}
	if e.Earlier.term == proof.term && !l.isAnotherMembers(e) {
		proof = e.Earlier
	}
	wasProven := func(key keys.Key) bool {
		return slices.Contains(proof.fileKeys, key.Fingerprint()) && !l.IsRevoked(key)
	}
	files := e.FromFiles.Keys()
	proof.files = proof.files || slices.ContainsFunc(files, l.holds) || slices.ContainsFunc(files, wasProven)

	var err error
	if l.isAnotherMembers(e) {
		proof.cluster, err = true, l.proveMember(e)
	} else if !proof.cluster {
		proof.cluster, err = l.proveCluster(e, proof.files)
	}
	if err == nil && proof.cluster && !proof.files && len(files) > 0 {
		proof.files, err = proveFiles(e)
	}
	return proof.Follow(e.Sighting), err
}

// proveMember is for a new Cluster object under the name of a live issuer. A tenant can copy any public key and any UID.
func (l Ledger) proveMember(e Evidence) error {
	switch {
	case !e.Token.IsAsked:
		return ErrNeedsToken
	case e.Token.IsSignedBy == nil:
		return fmt.Errorf("%w, as far as irsad can tell: it was kept for another Cluster of this name. "+
			"A Cluster that was only moved gets it back as soon as its API server gives irsad a token", ErrOtherCluster)
	case !slices.ContainsFunc(l.held(), e.Token.IsSignedBy):
		return fmt.Errorf("%w: it was kept for another Cluster of this name, and this one signs with none of its keys", ErrOtherCluster)
	}
	return nil
}

func (l Ledger) proveCluster(e Evidence, areFilesProven bool) (bool, error) {
	if e.ClusterUID != "" && e.ClusterUID == l.Owner.ClusterUID {
		return true, nil
	}
	vouchedFor := slices.DeleteFunc(e.FromCluster.Keys(), func(key keys.Key) bool {
		return !l.holds(key) && (!areFilesProven || !hasMaterial(e.FromFiles, key))
	})
	switch {
	case len(vouchedFor) == 0:
		return false, nil
	case !e.Token.IsAsked:
		return false, ErrNeedsToken
	case e.Token.IsSignedBy == nil:
		return true, nil // A key in common is all that these permissions can show.
	}
	return slices.ContainsFunc(vouchedFor, e.Token.IsSignedBy), nil
}

// proveFiles has a proven cluster vouch for them. One with no JWKS endpoint can do that only by signing.
func proveFiles(e Evidence) (bool, error) {
	switch {
	case e.FromCluster.Len() > 0 || e.ClusterUID == "":
		return e.FromFiles.Overlaps(e.FromCluster), nil
	case !e.Token.IsAsked:
		return false, ErrNeedsToken
	}
	return e.Token.IsSignedBy != nil && slices.ContainsFunc(e.FromFiles.Keys(), e.Token.IsSignedBy), nil
}

func hasMaterial(set keys.Set, key keys.Key) bool {
	return slices.ContainsFunc(set.Keys(), func(other keys.Key) bool { return other.Fingerprint() == key.Fingerprint() })
}

// A nodeRecord is what a daemon keeps beside its spare, so that a restart forgets nothing.
type nodeRecord struct {
	Term     string   `json:"term"`
	FileKeys []string `json:"file_keys"`
	// IsDisowned is whether the API server has shown that the spare is another cluster's.
	IsDisowned bool `json:"disowned"`
}

// Record returns the part of a proof that outlasts a restart. Files may be swapped while no process
// watches them, so they are proven again only by a key that they were seen to hold.
func (p Proof) Record(isDisowned bool) []byte {
	data, _ := json.Marshal(nodeRecord{Term: p.term, FileKeys: p.fileKeys, IsDisowned: isDisowned}) // Strings always encode.
	return append(data, '\n')
}

// ReadNodeRecord takes anything that it cannot read for no record, which only asks for proof again.
func ReadNodeRecord(data []byte) (_ Proof, isDisowned bool) {
	var record nodeRecord
	if json.Unmarshal(data, &record) != nil {
		return Proof{}, false
	}
	return Proof{term: record.Term, fileKeys: record.FileKeys}, record.IsDisowned
}

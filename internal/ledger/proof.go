package ledger

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/irsad/irsad/keys"
)

// A Proof records which of a process's sources have been shown to belong to the ledger's owner.
// It lasts until a take-over, so that a proven source may replace all of its keys at once.
//
// The API server and the key files are proven separately. Otherwise the right key file would let in
// the keys of a wrong kubeconfig context, and the right context would let in the keys of a wrong file.
type Proof struct {
	// term is the Owner.Term for which the proof holds.
	term            string
	isClusterProven bool
	areFilesProven  bool
	// fileKeys are the fingerprints that the proven files last had. They prove the same files again after a restart.
	fileKeys []string
	// nodeKeys are the keys that the installer's file last had.
	nodeKeys keys.Set
	// isNodeFileAhead is whether the installer's file has changed since the API server last listed one of its keys.
	// That is how a rotation starts: the file changes first, and the API server restarts later.
	isNodeFileAhead bool
}

// IsProven reports whether any source is proven. A process with no proven source may only restore the documents from the ledger.
func (p Proof) IsProven() bool { return p.isClusterProven || p.areFilesProven }

// WithFileKeys returns the proof updated with what the files have now. It needs no ledger, so it also works while the store is down.
func (p Proof) WithFileKeys(s Observation) Proof {
	if p.areFilesProven && s.FromFiles.Len() > 0 {
		p.fileKeys = fingerprintsOf(s.FromFiles)
	}
	if s.FromNode.Len() > 0 {
		hasChanged := p.areFilesProven && p.nodeKeys.Len() > 0 && !p.nodeKeys.Equal(s.FromNode)
		p.isNodeFileAhead = (p.isNodeFileAhead || hasChanged) && !s.FromNode.Overlaps(s.FromCluster)
		p.nodeKeys = s.FromNode
	}
	return p
}

// AfterReload returns what is still proven after a reload of the settings. A source that the reload replaced has to be proven again.
func (p Proof) AfterReload(hasSameCluster, hasSameFiles bool) Proof {
	p.isClusterProven = p.isClusterProven && hasSameCluster
	p.areFilesProven = p.areFilesProven && hasSameFiles
	return p
}

// prove adds what the evidence shows to the process's earlier proof. Either kind of source, once proven, can prove the other.
func (l Ledger) prove(e Evidence) (Proof, error) {
	isOtherMember := l.belongsToOtherMember(e.MemberUID)
	proof := Proof{term: l.Owner.Term}
	if e.Earlier.term == proof.term && !isOtherMember {
		proof = e.Earlier
	}

	// Files are proven by a key that the ledger holds, or by an unrevoked key that they had when they were last proven.
	hadWhenProven := func(key keys.Key) bool {
		return slices.Contains(proof.fileKeys, key.Fingerprint()) && !l.IsRevoked(key)
	}
	fileKeys := e.FromFiles.Keys()
	proof.areFilesProven = proof.areFilesProven || slices.ContainsFunc(fileKeys, l.holds) || slices.ContainsFunc(fileKeys, hadWhenProven)

	var err error
	switch {
	case isOtherMember:
		err = l.proveNewMember(e.Token)
		proof.isClusterProven = err == nil
	case !proof.isClusterProven:
		proof.isClusterProven, err = l.proveCluster(e, proof.areFilesProven)
	}
	if err == nil && proof.isClusterProven && !proof.areFilesProven && len(fileKeys) > 0 {
		proof.areFilesProven, err = proveFilesByCluster(e)
	}
	return proof.WithFileKeys(e.Observation), err
}

// proveNewMember judges a new Cluster object that has the name of a live issuer, as after `clusterctl move`.
// A tenant can copy any public key and any kube-system UID, so only a token that a ledger key has signed counts.
func (l Ledger) proveNewMember(token Token) error {
	switch {
	case !token.WasRequested:
		return ErrNeedsToken
	case token.IsSignedBy == nil:
		return fmt.Errorf("%w, as far as irsad can tell: it was kept for another Cluster of this name. "+
			"A Cluster that was only moved gets it back as soon as its API server gives irsad a token", ErrOtherCluster)
	case !slices.ContainsFunc(l.heldKeys(), token.IsSignedBy):
		return fmt.Errorf("%w: it was kept for another Cluster of this name, and this one signs with none of its keys", ErrOtherCluster)
	}
	return nil
}

// proveCluster reports whether the API server is the owner's. The recorded UID is enough. Without that, the server must list
// a key that is known to be the owner's, and must sign with such a key if irsad may ask it for a token.
func (l Ledger) proveCluster(e Evidence, areFilesProven bool) (bool, error) {
	if e.ClusterUID != "" && e.ClusterUID == l.Owner.ClusterUID {
		return true, nil
	}
	var ownersKeys []keys.Key
	for _, key := range e.FromCluster.Keys() {
		if l.holds(key) || (areFilesProven && containsFingerprintOf(e.FromFiles.Keys(), key)) {
			ownersKeys = append(ownersKeys, key)
		}
	}
	switch {
	case len(ownersKeys) == 0:
		return false, nil
	case !e.Token.WasRequested:
		return false, ErrNeedsToken
	case e.Token.IsSignedBy == nil:
		return true, nil // Without permission to create tokens, a key in common is the best evidence there is.
	}
	return slices.ContainsFunc(ownersKeys, e.Token.IsSignedBy), nil
}

// proveFilesByCluster reports whether a proven API server uses a key of the files.
// A server that answers but lists no keys has no JWKS endpoint, and can show that only by signing a token.
func proveFilesByCluster(e Evidence) (bool, error) {
	hasNoJWKSEndpoint := e.FromCluster.Len() == 0 && e.ClusterUID != ""
	switch {
	case !hasNoJWKSEndpoint:
		return e.FromFiles.Overlaps(e.FromCluster), nil
	case !e.Token.WasRequested:
		return false, ErrNeedsToken
	}
	return e.Token.IsSignedBy != nil && slices.ContainsFunc(e.FromFiles.Keys(), e.Token.IsSignedBy), nil
}

// A nodeRecord is the stored form of a Proof, which a daemon keeps beside its spare.
type nodeRecord struct {
	Term     string   `json:"term"`
	FileKeys []string `json:"file_keys"`
	// IsDisowned is whether the API server has shown that the spare belongs to another cluster.
	IsDisowned bool `json:"disowned"`
}

// Record encodes the part of a proof that outlasts a restart. It does not say that the files are proven, because they may be
// swapped while no process watches them. It lists their keys, one of which they must still have after the restart.
func (p Proof) Record(isDisowned bool) []byte {
	data, _ := json.Marshal(nodeRecord{Term: p.term, FileKeys: p.fileKeys, IsDisowned: isDisowned}) // Strings always encode.
	return append(data, '\n')
}

// DecodeProof decodes what [Proof.Record] wrote. Unreadable data counts as no record, so the sources are simply proven again.
func DecodeProof(data []byte) (_ Proof, isDisowned bool) {
	var record nodeRecord
	if err := json.Unmarshal(data, &record); err != nil {
		return Proof{}, false
	}
	return Proof{term: record.Term, fileKeys: record.FileKeys}, record.IsDisowned
}

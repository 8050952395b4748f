package ledger

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
)

// ErrOtherCluster means that a process has not shown that it speaks for the
// ledger's owner, and so must change nothing.
var ErrOtherCluster = errors.New("the issuer belongs to another cluster")

// A Proof is what a process has shown about its sources. It lasts for the
// owner's term, so that a proven source may replace all of its keys at once.
//
// The two kinds of source are proven apart. Else a right key file would let in
// the keys of a wrong kubeconfig context.
type Proof struct {
	term           string
	cluster, files bool
}

// Holds reports whether any source is proven. A process with none may only mend
// the documents from the ledger.
func (p Proof) Holds() bool { return p.cluster || p.files }

// Admit decides whether the sources behind s are the owner's, and returns the
// ledger with whatever they add to the owner's record. This stops mistakes, not
// attackers: whoever can write the ledger can write the JWKS.
func (l Ledger) Admit(s Sighting, earlier Proof) (Ledger, Proof, error) {
	if differ(l.Owner.ClusterName, s.ClusterName) {
		return l, Proof{}, fmt.Errorf("%w: the ledger names the cluster %q, but --cluster-name is %q", ErrOtherCluster, l.Owner.ClusterName, s.ClusterName)
	}
	if differ(l.Owner.ClusterUID, s.ClusterUID) {
		return l, Proof{}, fmt.Errorf("%w: the ledger has the kube-system UID %s, but this cluster's is %s", ErrOtherCluster, l.Owner.ClusterUID, s.ClusterUID)
	}

	proof := l.prove(s, earlier)
	if s.FromCluster.Len() > 0 && !proof.cluster {
		return l, Proof{}, fmt.Errorf("%w: the API server's keys (%s) are none of the ledger's", ErrOtherCluster, s.FromCluster)
	}
	if s.FromFiles.Len() > 0 && !proof.files {
		return l, Proof{}, fmt.Errorf("%w, as far as irsad can tell: the key files' keys (%s) are none of the ledger's, and no API server vouches for them", ErrOtherCluster, s.FromFiles)
	}
	if proof.Holds() {
		l.Owner.ClusterName = cmp.Or(l.Owner.ClusterName, s.ClusterName)
	}
	if proof.cluster {
		l.Owner.ClusterUID = cmp.Or(l.Owner.ClusterUID, s.ClusterUID)
	}
	return l, proof, nil
}

func (l Ledger) prove(s Sighting, earlier Proof) Proof {
	proof := Proof{term: l.Owner.Term}
	if earlier.term == proof.term {
		proof = earlier
	}
	sameUID := s.ClusterUID != "" && s.ClusterUID == l.Owner.ClusterUID
	proof.files = proof.files || slices.ContainsFunc(s.FromFiles.Keys(), l.holds)
	proof.cluster = proof.cluster || sameUID || slices.ContainsFunc(s.FromCluster.Keys(), l.holds) ||
		proof.files && s.FromCluster.Overlaps(s.FromFiles)
	proof.files = proof.files || proof.cluster && s.FromFiles.Len() > 0
	return proof
}

// Claim makes the cluster behind s the owner, of a new ledger or in a take-over.
// The former owner's keys go at once; revocations and thumbprints stay.
func (l Ledger) Claim(s Sighting) (Ledger, error) {
	seen, err := s.Keys()
	if err != nil {
		return l, err
	}
	if seen.Len() == 0 {
		return l, errors.New("there is no key to publish yet")
	}
	if s.FromCluster.Len() > 0 && s.FromFiles.Len() > 0 && !s.FromCluster.Overlaps(s.FromFiles) {
		return l, fmt.Errorf("the key files (%s) and the API server (%s) have no key in common, so the kubeconfig's context is probably wrong; choose the right one with --context, or pass --no-cluster", s.FromFiles, s.FromCluster)
	}
	l.ID = cmp.Or(l.ID, rand.Text())
	l.Owner = Owner{Term: rand.Text(), ClusterName: s.ClusterName, ClusterUID: s.ClusterUID}
	l.Keys, l.Staged, l.Rotation = nil, nil, nil
	return l.withKeys(seen, Stamp{}), nil
}

func differ(recorded, seen string) bool { return recorded != "" && seen != "" && recorded != seen }

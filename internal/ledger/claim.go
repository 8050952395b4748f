package ledger

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/irsad/irsad/keys"
)

// Claim makes the cluster behind s the owner, either of a new ledger or in a take-over. The former owner's keys are dropped at once.
// Revocations stay, and so does the record of what irsad has created. adopted holds the keys of a JWKS that is being adopted, if any.
func (l Ledger) Claim(s Observation, adopted keys.Set) (Ledger, error) {
	unused := s.UnusedKeys()
	l.Sources = Sources{UnusedKeys: fingerprintsOf(unused), Unknown: l.Sources.Unknown}
	if unused.Len() > 0 {
		s = s.WithoutFileKeys(unused)
	}
	seen, err := s.Keys()
	if err != nil {
		return l, err
	}
	if seen.Len() == 0 {
		return l, errors.New("there is no key to publish yet")
	}
	if err := checkSourcesAgree(s, adopted); err != nil {
		return l, err
	}

	isTakeOver := l.ID != ""
	if isTakeOver {
		l.Owner.Generation++
	}
	l.ID = cmp.Or(l.ID, rand.Text())
	l.Owner.Term = rand.Text()
	l.Owner.ClusterName = s.ClusterName
	l.Owner.ClusterUID = s.ClusterUID
	l.Keys = nil
	l.Staged = nil
	l.Rotation = nil
	return l.withKeysAdded(seen, Timestamp{}), nil
}

// checkSourcesAgree keeps a key file and a kubeconfig of two different clusters from becoming one owner.
// They must have a key in common, or each have one in common with the adopted JWKS.
func checkSourcesAgree(s Observation, adopted keys.Set) error {
	if s.FromCluster.Len() == 0 || s.FromFiles.Len() == 0 {
		return nil
	}
	if s.FromCluster.Overlaps(s.FromFiles) || (adopted.Overlaps(s.FromCluster) && adopted.Overlaps(s.FromFiles)) {
		return nil
	}
	return fmt.Errorf("the key files (%s) and the API server (%s) have no key in common; "+
		"if the kubeconfig leads to the wrong cluster, choose the right one with --context; otherwise leave out --key and --distro, "+
		"and publish a next key afterwards with `irsad keys rotate --next`",
		s.FromFiles, s.FromCluster)
}

package ledger

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/keys"
)

// The refusals of Authorize.
var (
	// ErrOtherCluster means that a process has not shown that it speaks for the ledger's owner, and so must change nothing.
	ErrOtherCluster = errors.New("the issuer belongs to another cluster")
	// ErrOtherMember means that the ledger was last kept for another Cluster object of the same name.
	ErrOtherMember = errors.New("the issuer was last kept for another Cluster of this name")
	// ErrMoved means that the issuer is live, but hosted in another place than the process's.
	ErrMoved = errors.New("the issuer is hosted in another place now")
	// ErrNeedsToken asks the caller to get a token from the API server, and to ask again.
	ErrNeedsToken = errors.New("a token must show whose the API server is")
)

// An Intent is what a command is about to do to an issuer.
type Intent int

// The intents.
const (
	// ToPublish adds keys, drops keys or changes settings. It needs proof of being the owner.
	ToPublish Intent = iota
	// ToDestroy needs no proof, as the cluster is often gone, but is refused if the evidence names another owner.
	ToDestroy
	// ToRevoke only takes trust away, and must work in an emergency. It needs nothing.
	ToRevoke
)

// Evidence is all that a process can say about whose it is.
type Evidence struct {
	Sighting
	// Earlier is what this process has proven before.
	Earlier Proof
	// MemberUID is that of the Cluster object in a fleet, or "".
	MemberUID string
	Token     Token
	// Hosting is needed to destroy.
	Hosting HostingEvidence
}

// A Token is the API server's answer to a request for one. Anyone can list a public key, but only its holder can sign.
type Token struct {
	IsAsked bool
	// IsSignedBy is nil if the API server gives irsad no token.
	IsSignedBy func(keys.Key) bool
}

// A Grant is what Authorize allows.
type Grant struct {
	// Ledger has whatever the evidence adds to the owner's record.
	Ledger Ledger
	Proof  Proof
	// Sighting has only the keys that count.
	Sighting Sighting
	// Unproven are the keys of files that nothing ties to the owner, and Unused those of a node's file that the cluster does not use.
	Unproven, Unused keys.Set
}

// Authorize is the one check of ownership, for every command. Between a user's own clusters it stops mistakes,
// as whoever can write the ledger can write the JWKS. In a fleet it also stops tenants, who can write neither.
func (l Ledger) Authorize(intent Intent, e Evidence) (Grant, error) {
	switch intent {
	case ToRevoke:
		return Grant{Ledger: l}, nil
	case ToDestroy:
		return Grant{Ledger: l}, l.authorizeDestroy(e)
	default:
		return l.authorizePublish(e)
	}
}

func (l Ledger) authorizePublish(e Evidence) (Grant, error) {
	if err := l.checkNames(e.Sighting); err != nil {
		return Grant{}, err
	}
	e.Complete = e.Complete && !l.MissesReplicas(e.Sighting)
	proof, err := l.prove(e)
	if err != nil {
		return Grant{}, err
	}
	if !proof.cluster && l.restsOnUnusedFile(e.Sighting) && !l.isAnotherMembers(e) {
		if l, err = l.Claim(e.Sighting, keys.Set{}); err != nil {
			return Grant{}, err
		}
		proof = Proof{term: l.Owner.Term, cluster: true}
		proof.files = e.FromFiles.Overlaps(e.FromCluster)
	}
	if e.FromCluster.Len() > 0 && !proof.cluster {
		return Grant{}, l.refuseCluster(e)
	}

	grant := Grant{Proof: proof}
	l, grant.Unused = l.withUnusedKeys(e.Sighting, proof)
	grant.Sighting = e.WithoutFileKeys(grant.Unused)
	if files := grant.Sighting.FromFiles; files.Len() > 0 && !proof.files {
		if !proof.cluster {
			return Grant{}, refuseFiles(files)
		}
		grant.Unproven = l.Unrevoked(files)
		grant.Sighting = grant.Sighting.WithoutFileKeys(grant.Unproven)
		grant.Sighting.Complete = grant.Sighting.Complete && grant.Unproven.Len() == 0
	}
	grant.Ledger = l.withOwnersRecord(e, proof)
	return grant, nil
}

func (l Ledger) withOwnersRecord(e Evidence, proof Proof) Ledger {
	if proof.Holds() {
		l.Owner.ClusterName = cmp.Or(l.Owner.ClusterName, e.ClusterName)
		l.Member.UID = cmp.Or(e.MemberUID, l.Member.UID)
	}
	if proof.cluster {
		l.Owner.ClusterUID = cmp.Or(l.Owner.ClusterUID, e.ClusterUID)
		l.Sources.ReplicasAnswered = l.Sources.ReplicasAnswered || e.Replicas == SomeAnswered
	}
	return l
}

func (l Ledger) checkNames(s Sighting) error {
	if differ(l.Owner.ClusterName, s.ClusterName) {
		return fmt.Errorf("%w: the ledger names the cluster %q, but --cluster-name is %q", ErrOtherCluster, l.Owner.ClusterName, s.ClusterName)
	}
	if l.IsOfAnotherUID(s) {
		return fmt.Errorf("%w: the ledger has the kube-system UID %s, but this cluster's is %s", ErrOtherCluster, l.Owner.ClusterUID, s.ClusterUID)
	}
	return nil
}

// IsOfAnotherUID reports whether the API server is certainly not the owner's, as after the cluster was rebuilt.
func (l Ledger) IsOfAnotherUID(s Sighting) bool { return differ(l.Owner.ClusterUID, s.ClusterUID) }

func differ(recorded, seen string) bool { return recorded != "" && seen != "" && recorded != seen }

func (l Ledger) isAnotherMembers(e Evidence) bool {
	return e.MemberUID != "" && e.MemberUID != l.Member.UID
}

// IsLeftTo reports whether a Cluster object inherits the name of an issuer that was destroyed. It inherits no key.
func (l Ledger) IsLeftTo(memberUID string) bool {
	return l.Destroyed.IsSet() && l.isAnotherMembers(Evidence{MemberUID: memberUID})
}

func (l Ledger) refuseCluster(e Evidence) error {
	if slices.ContainsFunc(e.FromCluster.Keys(), l.holds) {
		return fmt.Errorf("%w: the API server lists one of the issuer's public keys, but signs with another key", ErrOtherCluster)
	}
	return fmt.Errorf("%w: the API server's keys (%s) are none of the ledger's", ErrOtherCluster, e.FromCluster)
}

func refuseFiles(files keys.Set) error {
	return fmt.Errorf("%w, as far as irsad can tell: the key files' keys (%s) are none of the ledger's, and no API server vouches for them",
		ErrOtherCluster, files)
}

// Claim makes the cluster behind s the owner, of a new ledger or in a take-over. The former owner's keys
// go at once; revocations and the record of what irsad made stay. adopted are the keys of a JWKS that is being adopted.
func (l Ledger) Claim(s Sighting, adopted keys.Set) (Ledger, error) {
	l.Sources = Sources{Unknown: l.Sources.Unknown}
	if unused := s.UnusedKeys(); unused.Len() > 0 {
		l.Sources.UnusedKeys, s = fingerprintsOf(unused), s.WithoutFileKeys(unused)
	}
	seen, err := s.Keys()
	if err != nil {
		return l, err
	}
	if seen.Len() == 0 {
		return l, errors.New("there is no key to publish yet")
	}
	areLinked := s.FromCluster.Overlaps(s.FromFiles) || adopted.Overlaps(s.FromCluster) && adopted.Overlaps(s.FromFiles)
	if s.FromCluster.Len() > 0 && s.FromFiles.Len() > 0 && !areLinked {
		return l, fmt.Errorf("the key files (%s) and the API server (%s) have no key in common; "+
			"if the kubeconfig leads to the wrong cluster, choose the right one with --context; otherwise leave out --key and --distro, "+
			"and publish a next key afterwards with `irsad keys rotate --next`",
			s.FromFiles, s.FromCluster)
	}
	if l.ID != "" {
		l.Owner.Generation++
	}
	l.ID = cmp.Or(l.ID, rand.Text())
	l.Owner.Term, l.Owner.ClusterName, l.Owner.ClusterUID = rand.Text(), s.ClusterName, s.ClusterUID
	l.Keys, l.Staged, l.Rotation = nil, nil, nil
	return l.withKeys(seen, Stamp{}), nil
}

func fingerprintsOf(set keys.Set) (fingerprints []string) {
	for _, key := range set.Keys() {
		fingerprints = append(fingerprints, key.Fingerprint())
	}
	return fingerprints
}

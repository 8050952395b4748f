package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/keys"
)

// The errors of Authorize.
var (
	// ErrOtherCluster means that a process has not shown that it speaks for the ledger's owner, and so must change nothing.
	ErrOtherCluster = errors.New("the issuer belongs to another cluster")
	// ErrOtherMember means that, in a fleet, the ledger belongs to another Cluster object of the same name.
	ErrOtherMember = errors.New("the issuer was last kept for another Cluster of this name")
	// ErrMoved means that the issuer is live, but is no longer hosted where the process's settings say.
	ErrMoved = errors.New("the issuer is hosted in another place now")
	// ErrNeedsToken is not a refusal. It asks the caller to fill in Evidence.Token, and to call Authorize again.
	ErrNeedsToken = errors.New("a token is required to tell which cluster the API server belongs to")
)

// An Intent is what a command is about to do to an issuer.
type Intent int

// The intents.
const (
	// ToPublish adds keys, drops keys or changes settings. It requires proof of being the owner.
	ToPublish Intent = iota
	// ToDestroy requires no proof, because the cluster is often gone, but is refused if the evidence points to another owner.
	ToDestroy
	// ToRevoke requires nothing, because it only takes trust away, and must work in an emergency.
	ToRevoke
)

// Evidence is everything that a process can show about which cluster it speaks for.
type Evidence struct {
	Observation
	// Earlier is the Proof from this process's previous Grant.
	Earlier Proof
	// MemberUID is the UID of the Cluster object in a fleet, and otherwise "".
	MemberUID string
	Token     Token
	// Hosting is used only with ToDestroy.
	Hosting HostingEvidence
}

// A Token is the result of asking the API server for a ServiceAccount token.
// Any server can list someone else's public key, but only the holder of the private key can sign a token with it.
type Token struct {
	// WasRequested is whether the caller has tried to get a token.
	WasRequested bool
	// IsSignedBy is nil if the API server gave irsad no token.
	IsSignedBy func(keys.Key) bool
}

// A Grant is the result of a successful Authorize. Only ToPublish sets more than Ledger.
type Grant struct {
	// Ledger has whatever the evidence adds to the record of the owner, such as the cluster's UID.
	Ledger Ledger
	// Proof goes into Evidence.Earlier the next time.
	Proof Proof
	// Observation is the evidence's observation without the keys in Unproven and Unused. It is the one to pass to [Ledger.Observe].
	Observation Observation
	// Unproven holds the keys of files that nothing ties to the owner.
	Unproven keys.Set
	// Unused holds the keys of an installer's file that the API server does not use.
	Unused keys.Set
}

// Authorize is the one check of ownership, which every command calls.
// Among a user's own clusters it only stops mistakes, because whoever can write the ledger can also write the JWKS.
// In a fleet it is a security boundary too, because tenants can write neither.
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

// authorizePublish refuses an API server that lists keys and is not proven. It refuses unproven key files too,
// unless the API server is proven, in which case it only leaves their keys out.
func (l Ledger) authorizePublish(e Evidence) (Grant, error) {
	if err := l.checkNameAndUID(e.Observation); err != nil {
		return Grant{}, err
	}
	e.Complete = e.Complete && !l.HasLostReplicas(e.Observation)
	proof, err := l.prove(e)
	if err != nil {
		return Grant{}, err
	}
	if !proof.isClusterProven && l.holdsOnlyUnusedKeys(e.Observation) && !l.belongsToOtherMember(e.MemberUID) {
		// The ledger was created from a file that this node's own API server turns out not to use. That API server becomes the owner.
		l, err = l.Claim(e.Observation, keys.Set{})
		if err != nil {
			return Grant{}, err
		}
		proof = Proof{term: l.Owner.Term, isClusterProven: true, areFilesProven: e.FromFiles.Overlaps(e.FromCluster)}
	}
	if e.FromCluster.Len() > 0 && !proof.isClusterProven {
		return Grant{}, l.unprovenClusterError(e.FromCluster)
	}

	l = l.withUnusedKeysRecorded(e.Observation, proof)
	grant := Grant{Proof: proof, Unused: l.unusedKeysIn(e.FromNode)}
	grant.Observation = e.WithoutFileKeys(grant.Unused)
	fileKeys := grant.Observation.FromFiles
	if fileKeys.Len() > 0 && !proof.areFilesProven {
		if !proof.isClusterProven {
			return Grant{}, unprovenFilesError(fileKeys)
		}
		grant.Unproven = l.Unrevoked(fileKeys)
		grant.Observation = grant.Observation.WithoutFileKeys(grant.Unproven)
		// A file whose keys are left out counts as a source that did not answer, so no key ages out meanwhile.
		grant.Observation.Complete = grant.Observation.Complete && grant.Unproven.Len() == 0
	}
	grant.Ledger = l.withOwnerDetails(e, proof)
	return grant, nil
}

// withOwnerDetails records what proven sources say about the owner. It never replaces a cluster's recorded name or UID.
func (l Ledger) withOwnerDetails(e Evidence, proof Proof) Ledger {
	if proof.IsProven() {
		l.Owner.ClusterName = cmp.Or(l.Owner.ClusterName, e.ClusterName)
		l.Member.UID = cmp.Or(e.MemberUID, l.Member.UID)
	}
	if proof.isClusterProven {
		l.Owner.ClusterUID = cmp.Or(l.Owner.ClusterUID, e.ClusterUID)
		l.Sources.ReplicasAnswered = l.Sources.ReplicasAnswered || e.Replicas == SomeAnswered
	}
	return l
}

// checkNameAndUID refuses a cluster whose name or UID contradicts the ledger, whatever keys it has.
func (l Ledger) checkNameAndUID(s Observation) error {
	if areKnownToDiffer(l.Owner.ClusterName, s.ClusterName) {
		return fmt.Errorf("%w: the ledger names the cluster %q, but --cluster-name is %q", ErrOtherCluster, l.Owner.ClusterName, s.ClusterName)
	}
	if l.IsOfAnotherUID(s) {
		return fmt.Errorf("%w: the ledger has the kube-system UID %s, but this cluster's is %s",
			ErrOtherCluster, l.Owner.ClusterUID, s.ClusterUID)
	}
	return nil
}

// IsOfAnotherUID reports whether the API server is certainly not the owner's, as after the cluster was rebuilt.
func (l Ledger) IsOfAnotherUID(s Observation) bool {
	return areKnownToDiffer(l.Owner.ClusterUID, s.ClusterUID)
}

// areKnownToDiffer takes "" as unknown, which contradicts nothing.
func areKnownToDiffer(recorded, seen string) bool {
	return recorded != "" && seen != "" && recorded != seen
}

func (l Ledger) unprovenClusterError(listed keys.Set) error {
	if slices.ContainsFunc(listed.Keys(), l.holds) {
		return fmt.Errorf("%w: the API server lists one of the issuer's public keys, but signs with another key", ErrOtherCluster)
	}
	return fmt.Errorf("%w: the API server's keys (%s) are none of the ledger's", ErrOtherCluster, listed)
}

func unprovenFilesError(fileKeys keys.Set) error {
	return fmt.Errorf("%w, as far as irsad can tell: the key files' keys (%s) are none of the ledger's, and no API server vouches for them",
		ErrOtherCluster, fileKeys)
}

package ledger

import (
	"errors"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func signedBy(signing keys.Key) Token {
	return Token{WasRequested: true, IsSignedBy: func(key keys.Key) bool { return key == signing }}
}

var noToken = Token{WasRequested: true}

func TestWhoMayPublish(t *testing.T) {
	withUID := newHistory(Observation{ClusterName: "prod", ClusterUID: "1", FromCluster: set(keyA)}).Ledger
	byKeys := newHistory(fromFiles(keyA)).Ledger
	member := withUID
	member.Member.UID = "old"
	listsBoth := Observation{ClusterUID: "1", FromCluster: set(keyA, keyB)}
	for name, test := range map[string]struct {
		ledger   Ledger
		evidence Evidence
		want     error
	}{
		"the same UID, and all new keys": {
			withUID, Evidence{Observation: Observation{ClusterUID: "1", FromCluster: set(keyB), FromFiles: set(keyB, keyC)}}, nil,
		},
		"another UID, and the same key": {
			withUID, Evidence{Observation: Observation{ClusterUID: "2", FromCluster: set(keyA)}}, ErrOtherCluster,
		},
		"the same UID, and another name": {
			withUID, Evidence{Observation: Observation{ClusterUID: "1", ClusterName: "test", FromCluster: set(keyA)}}, ErrOtherCluster,
		},
		"the same name alone": {
			withUID, Evidence{Observation: Observation{ClusterName: "prod", FromFiles: set(keyB)}}, ErrOtherCluster,
		},
		"no UID, and a file in common":     {withUID, Evidence{Observation: fromFiles(keyA, keyB)}, nil},
		"no keys to add":                   {withUID, Evidence{}, nil},
		"a first UID, before a token":      {byKeys, Evidence{Observation: listsBoth}, ErrNeedsToken},
		"a first UID, and its own key":     {byKeys, Evidence{Observation: listsBoth, Token: signedBy(keyA)}, nil},
		"a first UID, and a copied key":    {byKeys, Evidence{Observation: listsBoth, Token: signedBy(keyB)}, ErrOtherCluster},
		"a first UID, and no token at all": {byKeys, Evidence{Observation: listsBoth, Token: noToken}, nil},
		"the right file, and the wrong context": {
			byKeys, Evidence{Observation: Observation{ClusterUID: "2", FromCluster: set(keyB), FromFiles: set(keyA)}}, ErrOtherCluster,
		},
		"a file that links ledger and API server": {
			byKeys,
			Evidence{Observation: Observation{ClusterUID: "1", FromCluster: set(keyB), FromFiles: set(keyA, keyB)}, Token: signedBy(keyB)},
			nil,
		},
		"the same Cluster": {member, Evidence{Observation: listsBoth, MemberUID: "old"}, nil},
		"a moved Cluster":  {member, Evidence{Observation: listsBoth, MemberUID: "new", Token: signedBy(keyA)}, nil},
		"a new Cluster that copied a key": {
			member, Evidence{Observation: listsBoth, MemberUID: "new", Token: signedBy(keyB)}, ErrOtherCluster,
		},
		"a new Cluster with no token": {member, Evidence{Observation: listsBoth, MemberUID: "new", Token: noToken}, ErrOtherCluster},
	} {
		grant, err := test.ledger.Authorize(ToPublish, test.evidence)
		if !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
		if err == nil && (grant.Ledger.Owner.ClusterUID != "1" || grant.Unproven.Len() > 0) {
			t.Errorf("%s: the owner is %+v, and %v is unproven", name, grant.Ledger.Owner, grant.Unproven)
		}
		if _, err := test.ledger.Authorize(ToRevoke, test.evidence); err != nil {
			t.Errorf("%s: may not revoke: %v", name, err)
		}
	}
}

func TestProvenClusterDoesNotVouchForAnUnrelatedFile(t *testing.T) {
	l := newHistory(Observation{ClusterUID: "1", FromCluster: set(keyA)}).Revoke(keyC)
	for file, want := range map[keys.Key]keys.Set{keyA: {}, keyB: set(keyB), keyC: {}} {
		seen := Observation{ClusterUID: "1", FromCluster: set(keyA), FromFiles: set(file), Complete: true}
		grant := testkeys.Must(l.Authorize(ToPublish, Evidence{Observation: seen}))
		if !grant.Unproven.Equal(want) || grant.Observation.FromFiles.Overlaps(want) || grant.Observation.Complete != (want.Len() == 0) {
			t.Errorf("want %v unproven, got %+v", want, grant)
		}
	}
}

func TestProofLastsUntilATakeOver(t *testing.T) {
	l := newHistory(fromFiles(keyA)).Ledger
	proof := testkeys.Must(l.Authorize(ToPublish, Evidence{Observation: fromFiles(keyA)})).Proof
	admits := func(l Ledger, seen Observation, earlier Proof) bool {
		_, err := l.Authorize(ToPublish, Evidence{Observation: seen, Earlier: earlier})
		return err == nil
	}
	if !admits(l, fromFiles(keyB), proof) || !admits(l, fromFiles(keyB), proof.AfterReload(false, true)) {
		t.Error("a proven file could not replace its key")
	}
	if admits(l, Observation{FromCluster: set(keyB)}, proof) || admits(l, fromFiles(keyB), proof.AfterReload(true, false)) {
		t.Error("a file's proof let in another source")
	}
	restarted, _ := DecodeProof(proof.WithFileKeys(fromFiles(keyB)).Record(false))
	if !admits(l, fromFiles(keyB), restarted) || admits(l, fromFiles(keyC), restarted) {
		t.Error("after a restart, only the keys that the file was seen to hold must prove it")
	}

	taken := testkeys.Must(l.Revoke(keyB).Claim(fromFiles(keyB, keyC), keys.Set{}))
	if got := testkeys.Must(taken.Published()); !got.Equal(set(keyC)) {
		t.Errorf("after a take-over, it publishes %v", got)
	}
	if admits(taken, fromFiles(keyA), proof) {
		t.Error("the former owner's proof outlived the take-over")
	}
	if admits(taken, fromFiles(keyA, keyB), Proof{}) {
		t.Error("a revoked key served as proof")
	}
}

func TestServerThatShowsNoKeysIsRecordedOnlyWithAToken(t *testing.T) {
	seen := Observation{ClusterUID: "unproven", FromFiles: set(keyA)}
	grant, err := newHistory(fromFiles(keyA)).Authorize(ToPublish, Evidence{Observation: seen})
	if err != nil || !grant.Proof.IsProven() || grant.Ledger.Owner.ClusterUID != "" {
		t.Errorf("got %+v, %v", grant.Ledger.Owner, err)
	}
}

func TestNodesUnusedFileGivesWayToItsAPIServer(t *testing.T) {
	fileAlone := Observation{FromFiles: set(keyA), FromNode: set(keyA), IsKubeconfigFromDistro: true}
	both := fileAlone
	both.ClusterUID = "1"
	both.FromCluster = set(keyB)
	both.Complete = true

	h := newHistory(fileAlone)
	chosenByHand := both
	chosenByHand.IsKubeconfigFromDistro = false
	if _, err := h.Authorize(ToPublish, Evidence{Observation: chosenByHand}); !errors.Is(err, ErrOtherCluster) {
		t.Errorf("with a kubeconfig that may be the wrong one: got %v", err)
	}
	grant := testkeys.Must(h.Authorize(ToPublish, Evidence{Observation: both}))
	h.store(grant.Ledger)
	h.publishes(t, "once the API server has answered", keyB)

	later := testkeys.Must(h.Authorize(ToPublish, Evidence{Observation: fileAlone}))
	h.after(0, later.Observation).publishes(t, "while the API server is down", keyB)
	if !grant.Unused.Equal(set(keyA)) || !later.Unused.Equal(set(keyA)) {
		t.Errorf("unused: first %v, then %v", grant.Unused, later.Unused)
	}
}

func TestSilenceOfReplicasIsDoubtOnceTheyHaveAnswered(t *testing.T) {
	seen := func(replicas Replicas) Evidence {
		return Evidence{Observation: Observation{ClusterUID: "1", FromCluster: set(keyA), Replicas: replicas, Complete: true}}
	}
	never := testkeys.Must(newHistory(seen(NotListed).Observation).Authorize(ToPublish, seen(NoneAnswered)))
	answered := testkeys.Must(never.Ledger.Authorize(ToPublish, seen(SomeAnswered)))
	silent := testkeys.Must(answered.Ledger.Authorize(ToPublish, seen(NoneAnswered)))
	if !never.Observation.Complete || !answered.Observation.Complete || silent.Observation.Complete {
		t.Errorf("complete: never reached %t, answered %t, silent %t",
			never.Observation.Complete, answered.Observation.Complete, silent.Observation.Complete)
	}
}

func TestWhoMayDestroy(t *testing.T) {
	l := newHistory(Observation{ClusterUID: "1", FromCluster: set(keyA)}).Ledger
	l.Hosting.Place = InFolder
	here := HostingEvidence{Place: InFolder, PublicKeys: set(keyA), Provider: ProviderTags{Ledger: l.Tag()}}
	for name, test := range map[string]struct {
		ledger   Ledger
		evidence Evidence
		want     error
	}{
		"the owner":                     {l, Evidence{Observation: Observation{ClusterUID: "1", FromCluster: set(keyB)}, Hosting: here}, nil},
		"no cluster at hand":            {l, Evidence{Hosting: here}, nil},
		"another UID":                   {l, Evidence{Observation: Observation{ClusterUID: "2"}, Hosting: here}, ErrOtherCluster},
		"another key file":              {l, Evidence{Observation: fromFiles(keyB), Hosting: here}, ErrOtherCluster},
		"another Cluster of its name":   {l, Evidence{MemberUID: "new", Hosting: here}, ErrOtherMember},
		"no ledger, and the public key": {Ledger{}, Evidence{Observation: fromFiles(keyA), Hosting: here}, nil},
		"no ledger, and another key":    {Ledger{}, Evidence{Observation: fromFiles(keyB), Hosting: here}, ErrOtherCluster},
		"a place that the ledger left":  {l, Evidence{Hosting: HostingEvidence{Place: OnServer}}, ErrMoved},
		"another place answers":         {l, Evidence{Hosting: HostingEvidence{Place: InFolder, IsServedFromOtherPlace: true}}, ErrMoved},
		"another ledger's provider": {
			l, Evidence{Hosting: HostingEvidence{Place: InFolder, Provider: ProviderTags{Ledger: "other"}}}, ErrMoved,
		},
	} {
		if _, err := test.ledger.Authorize(ToDestroy, test.evidence); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

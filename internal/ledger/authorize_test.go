package ledger

import (
	"errors"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func signedBy(signing keys.Key) Token {
	return Token{IsAsked: true, IsSignedBy: func(key keys.Key) bool { return key == signing }}
}

var noToken = Token{IsAsked: true}

func TestWhoMayPublish(t *testing.T) {
	withUID := newHistory(Sighting{ClusterName: "prod", ClusterUID: "1", FromCluster: set(a)}).Ledger
	byKeys := newHistory(fromFiles(a)).Ledger
	member := withUID
	member.Member.UID = "old"
	namesake := Sighting{ClusterUID: "1", FromCluster: set(a, b)}
	for name, test := range map[string]struct {
		ledger   Ledger
		evidence Evidence
		want     error
	}{
		"the same UID, and all new keys":   {withUID, Evidence{Sighting: Sighting{ClusterUID: "1", FromCluster: set(b), FromFiles: set(b, c)}}, nil},
		"another UID, and the same key":    {withUID, Evidence{Sighting: Sighting{ClusterUID: "2", FromCluster: set(a)}}, ErrOtherCluster},
		"the same UID, and another name":   {withUID, Evidence{Sighting: Sighting{ClusterUID: "1", ClusterName: "test", FromCluster: set(a)}}, ErrOtherCluster},
		"the same name alone":              {withUID, Evidence{Sighting: Sighting{ClusterName: "prod", FromFiles: set(b)}}, ErrOtherCluster},
		"no UID, and a file in common":     {withUID, Evidence{Sighting: fromFiles(a, b)}, nil},
		"no keys to add":                   {withUID, Evidence{}, nil},
		"a first UID, before a token":      {byKeys, Evidence{Sighting: namesake}, ErrNeedsToken},
		"a first UID, and its own key":     {byKeys, Evidence{Sighting: namesake, Token: signedBy(a)}, nil},
		"a first UID, and a repeated key":  {byKeys, Evidence{Sighting: namesake, Token: signedBy(b)}, ErrOtherCluster},
		"a first UID, and no token at all": {byKeys, Evidence{Sighting: namesake, Token: noToken}, nil},
		"the right file, and the wrong context": {
			byKeys, Evidence{Sighting: Sighting{ClusterUID: "2", FromCluster: set(b), FromFiles: set(a)}}, ErrOtherCluster,
		},
		"a file that links ledger and API server": {
			byKeys, Evidence{Sighting: Sighting{ClusterUID: "1", FromCluster: set(b), FromFiles: set(a, b)}, Token: signedBy(b)}, nil,
		},
		"the same Cluster":              {member, Evidence{Sighting: namesake, MemberUID: "old"}, nil},
		"a moved Cluster":               {member, Evidence{Sighting: namesake, MemberUID: "new", Token: signedBy(a)}, nil},
		"a namesake that repeats a key": {member, Evidence{Sighting: namesake, MemberUID: "new", Token: signedBy(b)}, ErrOtherCluster},
		"a namesake with no token":      {member, Evidence{Sighting: namesake, MemberUID: "new", Token: noToken}, ErrOtherCluster},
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
	l := newHistory(Sighting{ClusterUID: "1", FromCluster: set(a)}).Revoke(c)
	for file, want := range map[keys.Key]keys.Set{a: {}, b: set(b), c: {}} {
		seen := Sighting{ClusterUID: "1", FromCluster: set(a), FromFiles: set(file), Complete: true}
		grant := testkeys.Must(l.Authorize(ToPublish, Evidence{Sighting: seen}))
		if !grant.Unproven.Equal(want) || grant.Sighting.FromFiles.Overlaps(want) || grant.Sighting.Complete != (want.Len() == 0) {
			t.Errorf("want %v unproven, got %+v", want, grant)
		}
	}
}

func TestProofLastsUntilATakeOver(t *testing.T) {
	l := newHistory(fromFiles(a)).Ledger
	proof := testkeys.Must(l.Authorize(ToPublish, Evidence{Sighting: fromFiles(a)})).Proof
	admits := func(l Ledger, seen Sighting, earlier Proof) bool {
		_, err := l.Authorize(ToPublish, Evidence{Sighting: seen, Earlier: earlier})
		return err == nil
	}
	if !admits(l, fromFiles(b), proof) || !admits(l, fromFiles(b), proof.After(false, true)) {
		t.Error("a proven file could not replace its key")
	}
	if admits(l, Sighting{FromCluster: set(b)}, proof) || admits(l, fromFiles(b), proof.After(true, false)) {
		t.Error("a file's proof let in another source")
	}
	restarted, _ := ReadNodeRecord(proof.Follow(fromFiles(b)).Record(false))
	if !admits(l, fromFiles(b), restarted) || admits(l, fromFiles(c), restarted) {
		t.Error("after a restart, only the keys that the file was seen to hold must prove it")
	}

	taken := testkeys.Must(l.Revoke(b).Claim(fromFiles(b, c), keys.Set{}))
	if got := testkeys.Must(taken.Published()); !got.Equal(set(c)) {
		t.Errorf("after a take-over, it publishes %v", got)
	}
	if admits(taken, fromFiles(a), proof) {
		t.Error("the former owner's proof outlived the take-over")
	}
	if admits(taken, fromFiles(a, b), Proof{}) {
		t.Error("a revoked key served as proof")
	}
}

func TestClaimNeedsSourcesThatAgree(t *testing.T) {
	apart := Sighting{FromCluster: set(a), FromFiles: set(b)}
	if _, err := (Ledger{}).Claim(Sighting{FromCluster: set(a), FromFiles: set(a, b)}, keys.Set{}); err != nil {
		t.Error(err)
	}
	if _, err := (Ledger{}).Claim(apart, set(a, b)); err != nil {
		t.Errorf("an adopted JWKS does not link them: %v", err)
	}
	if _, err := (Ledger{}).Claim(apart, set(a)); err == nil || !strings.Contains(err.Error(), "no key in common") {
		t.Errorf("got %v", err)
	}
	if _, err := (Ledger{}).Claim(Sighting{Complete: true}, keys.Set{}); err == nil {
		t.Error("a ledger was made with no key")
	}
}

func TestServerThatShowsNoKeysIsRecordedOnlyWithAToken(t *testing.T) {
	seen := Sighting{ClusterUID: "unproven", FromFiles: set(a)}
	grant, err := newHistory(fromFiles(a)).Authorize(ToPublish, Evidence{Sighting: seen})
	if err != nil || !grant.Proof.Holds() || grant.Ledger.Owner.ClusterUID != "" {
		t.Errorf("got %+v, %v", grant.Ledger.Owner, err)
	}
}

func TestNodesUnusedFileGivesWayToItsAPIServer(t *testing.T) {
	fileAlone := Sighting{FromFiles: set(a), FromNode: set(a), IsNodesCluster: true}
	both := fileAlone
	both.ClusterUID, both.FromCluster, both.Complete = "1", set(b), true

	h := newHistory(fileAlone)
	chosenByHand := both
	chosenByHand.IsNodesCluster = false
	if _, err := h.Authorize(ToPublish, Evidence{Sighting: chosenByHand}); !errors.Is(err, ErrOtherCluster) {
		t.Errorf("with a kubeconfig that may be the wrong one: got %v", err)
	}
	grant := testkeys.Must(h.Authorize(ToPublish, Evidence{Sighting: both}))
	h.store(grant.Ledger)
	h.publishes(t, "once the API server has answered", b)

	later := testkeys.Must(h.Authorize(ToPublish, Evidence{Sighting: fileAlone}))
	h.after(0, later.Sighting).publishes(t, "while the API server is down", b)
	if !grant.Unused.Equal(set(a)) || !later.Unused.Equal(set(a)) {
		t.Errorf("unused: first %v, then %v", grant.Unused, later.Unused)
	}
}

func TestSilenceOfReplicasIsDoubtOnceTheyHaveAnswered(t *testing.T) {
	seen := func(replicas Replicas) Evidence {
		return Evidence{Sighting: Sighting{ClusterUID: "1", FromCluster: set(a), Replicas: replicas, Complete: true}}
	}
	never := testkeys.Must(newHistory(seen(NotListed).Sighting).Authorize(ToPublish, seen(NoneAnswered)))
	answered := testkeys.Must(never.Ledger.Authorize(ToPublish, seen(SomeAnswered)))
	silent := testkeys.Must(answered.Ledger.Authorize(ToPublish, seen(NoneAnswered)))
	if !never.Sighting.Complete || !answered.Sighting.Complete || silent.Sighting.Complete {
		t.Errorf("complete: never reached %t, answered %t, silent %t", never.Sighting.Complete, answered.Sighting.Complete, silent.Sighting.Complete)
	}
}

func TestWhoMayDestroy(t *testing.T) {
	l := newHistory(Sighting{ClusterUID: "1", FromCluster: set(a)}).Ledger
	l.Hosting.Place = InFolder
	here := HostingEvidence{Place: InFolder, PublicKeys: set(a), Provider: ProviderTags{Ledger: l.Tag()}}
	for name, test := range map[string]struct {
		ledger   Ledger
		evidence Evidence
		want     error
	}{
		"the owner":                     {l, Evidence{Sighting: Sighting{ClusterUID: "1", FromCluster: set(b)}, Hosting: here}, nil},
		"no cluster at hand":            {l, Evidence{Hosting: here}, nil},
		"another UID":                   {l, Evidence{Sighting: Sighting{ClusterUID: "2"}, Hosting: here}, ErrOtherCluster},
		"another key file":              {l, Evidence{Sighting: fromFiles(b), Hosting: here}, ErrOtherCluster},
		"another Cluster of its name":   {l, Evidence{MemberUID: "new", Hosting: here}, ErrOtherMember},
		"no ledger, and the public key": {Ledger{}, Evidence{Sighting: fromFiles(a), Hosting: here}, nil},
		"no ledger, and another key":    {Ledger{}, Evidence{Sighting: fromFiles(b), Hosting: here}, ErrOtherCluster},
		"a place that the ledger left":  {l, Evidence{Hosting: HostingEvidence{Place: OnServer}}, ErrMoved},
		"another place answers":         {l, Evidence{Hosting: HostingEvidence{Place: InFolder, IsAnswerOthers: true}}, ErrMoved},
		"another ledger's provider":     {l, Evidence{Hosting: HostingEvidence{Place: InFolder, Provider: ProviderTags{Ledger: "other"}}}, ErrMoved},
	} {
		if _, err := test.ledger.Authorize(ToDestroy, test.evidence); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

package setup

import (
	"errors"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/publisher/s3"
)

const inFleet = " --fleet" + withCluster

var prod = kube.ObjectName{Namespace: "team", Name: "prod"}

// memberOf returns the settings of one Cluster, for which the management cluster also stands in as the workload cluster.
func memberOf(t *testing.T, flags string, member Member) (*Setup, error) {
	t.Helper()
	s := newSetup(t, inFleet+flags)
	member.Workload = testkeys.Must(s.ForFleet())
	member.AWS = s.AWS()
	return s.ForMember(t.Context(), member)
}

func TestAMembersIssuerAndLedgerAreBelowItsName(t *testing.T) {
	isolate(t)
	for _, test := range []struct{ flags, issuerURL, ledger string }{
		{inBucket + " --prefix p", "https://b-1.s3.eu-west-1.amazonaws.com/p/team/prod", "s3://b-1/p/.irsad/team/prod/ledger.json"},
		{served + " --state-dir state", "https://oidc.example.com/team/prod", "state/team/prod/ledger.json"},
		{inWebRoot + " --state-dir state", "https://oidc.example.com/team/prod", "state/team/prod/ledger.json"},
	} {
		t.Run(test.flags, func(t *testing.T) {
			member := testkeys.Must(memberOf(t, test.flags, Member{Name: prod}))
			parts := testkeys.Must(member.ForDaemon(&Memory{}))
			equal(t, "issuer", parts.Location.Issuer.URL(), test.issuerURL)
			equal(t, "ledger", locationOf(parts.Storage.Ledger), test.ledger)
			equal(t, "cluster name", parts.Sources.ClusterName, "team/prod")
			equal(t, "has a server of its own", parts.Server != nil, false)
			equal(t, "has a spare copy", parts.Storage.Spare.Ledger != nil, false)
		})
	}
}

func TestEachMemberHasASecretOfItsOwn(t *testing.T) {
	isolate(t)
	s := newSetup(t, inFleet+served+" --state secret://ops/state")
	testkeys.Must(s.ForFleet())
	first := locationOf(testkeys.Must(s.MemberLedger(kube.ObjectName{Namespace: "a-b", Name: "c"})))
	second := locationOf(testkeys.Must(s.MemberLedger(kube.ObjectName{Namespace: "a", Name: "b-c"})))
	if first == second || !strings.HasPrefix(first, "secret://ops/state-") {
		t.Errorf("want two Secrets in ops, got %s and %s", first, second)
	}
	equal(t, "namespace", s.StateNamespace(), "ops")
}

func TestOnlyANamedMemberIsRevived(t *testing.T) {
	isolate(t)
	for flags, want := range map[string]bool{"": false, " --member team/prod": true, " --member team/other": false} {
		member := testkeys.Must(memberOf(t, inBucket+flags, Member{Name: prod}))
		equal(t, "revives with"+flags, testkeys.Must(member.ForChange()).Consent.Revive, want)
	}
}

func TestClusterBucketsRequireTheClustersOwnBucket(t *testing.T) {
	isolate(t)
	const flags = " --cluster-buckets --allow-public-policy --region eu-west-1 --state-dir state"
	if _, err := memberOf(t, flags, Member{Name: prod}); err == nil {
		t.Error("a Cluster with no bucket was accepted")
	}
	member := testkeys.Must(memberOf(t, flags, Member{Name: prod, Bucket: "capa-prod", Region: "eu-west-1"}))
	parts := testkeys.Must(member.ForStatus())
	host := as[*s3.Publisher](t, parts.Publisher)
	equal(t, "bucket", host.Bucket.Name, "capa-prod")
	equal(t, "way", host.PublicBy, new(ledger.ByACL))
	equal(t, "ledger", locationOf(parts.Storage.Ledger), "state/team/prod/ledger.json")
}

func TestOnlyAServedFleetHasAServer(t *testing.T) {
	isolate(t)
	for flags, want := range map[string]bool{served: true, inBucket: false} {
		s := newSetup(t, inFleet+flags)
		testkeys.Must(s.ForFleet())
		equal(t, flags, testkeys.Must(s.FleetServer()) != nil, want)
	}
}

func TestACommandForOneIssuerRequiresAMember(t *testing.T) {
	isolate(t)
	doctor := func(s *Setup) error {
		_, err := s.ForDoctor(DoctorFlags{})
		return err
	}
	for name, command := range map[string]func(*Setup) error{
		"apply": errorOf((*Setup).ForChange), "status": errorOf((*Setup).ForStatus), "keys list": errorOf((*Setup).ForKeysList), "doctor": doctor,
	} {
		if err := command(newSetup(t, inFleet+inBucket)); !errors.Is(err, errNoMember) {
			t.Errorf("%s for the whole fleet: got %v", name, err)
		}
		if err := command(testkeys.Must(memberOf(t, inBucket, Member{Name: prod}))); err != nil {
			t.Errorf("%s for a member: %v", name, err)
		}
	}
}

func TestRefusedFleets(t *testing.T) {
	isolate(t)
	checkRefusals(t, errorOf((*Setup).ForFleet), []refusal{
		{" --fleet" + inBucket, "--kubeconfig", inFleet + inBucket},
		{inFleet + served + " --state s3://b-1", "--region", inFleet + served + " --state s3://b-1 --region eu-west-1"},
		{inFleet + inBucket + otherStore, "--issuer-url", inFleet + inBucket + otherStore + atURL},
		{inFleet + inWebRoot + " --state-dir www/state", "--state-dir", inFleet + inWebRoot + " --state-dir state"},
	})
}

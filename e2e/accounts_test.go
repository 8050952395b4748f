package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// addAccount adds a second AWS account to the settings, and returns a scenario in it. The account's role for irsad has
// the rendered permissions, and requires an external ID.
func (s *scenario) addAccount() *scenario {
	other := s.another("--issuer-url", s.issuer)
	other.Account = s.NewSibling()
	other.env = other.Env()
	other.Restrict(other.permissions("account-role"))
	s.with("--account-role", other.roleByHand("irsad",
		`{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":"arn:aws:iam::`+
			s.ID+`:root"},"Condition":{"StringEquals":{"sts:ExternalId":"platform"}}}`))
	return other
}

const denyAll = `{"Statement":[]}`

type accountStatuses struct {
	Accounts []struct {
		ID            string `json:"account_id"`
		Status, Error string
	}
}

func TestOneAccountThatDeniesHoldsUpNoOther(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	cluster := sharedCluster()
	s.withCluster(cluster)
	willing, denying := s.addAccount(), s.addAccount()
	s.Restrict(s.permissions("bootstrap"))
	s.irsad("apply").fails("AWS refused sts:AssumeRole", "--external-id")
	willing.hasNoProvider()

	denying.Restrict(denyAll)
	keyFile := theLab.File("sa.pub", cluster.Key.PublicPEM)
	s.with("--external-id", "platform", "--key", keyFile)
	d := s.startDaemon()
	d.awaitMetric(`irsad_step_failing{step="account/` + denying.ID + `"} 1`)
	d.awaitMetric(`irsad_step_failing{step="account/` + willing.ID + `"} 0`)
	denying.hasNoProvider()
	equal(t, "the ConfigMap's keys", slices.Sorted(maps.Keys(s.configMap())),
		sorted("issuer-url", "provider-arn", "trust-policy.json", "trust-policy-strict.json",
			"provider-arn-"+willing.ID, "trust-policy-"+willing.ID+".json", "trust-policy-strict-"+willing.ID+".json"))
	contains(t, s.configMap()["trust-policy-strict-"+willing.ID+".json"], willing.ProviderARN(s.issuer))
	statuses := decode[accountStatuses](t, s.irsad("status", "-o", "json").fails().Stdout).Accounts
	equal(t, "statuses", fmt.Sprint(statuses[0].ID, statuses[0].Status, statuses[1].ID, statuses[1].Status),
		willing.ID+"ok"+denying.ID+"failed")
	contains(t, statuses[1].Error, "iam:GetOpenIDConnectProvider")

	next := theLab.NewECKey()
	replaceFile(t, keyFile, slices.Concat(cluster.Key.PublicPEM, next.PublicPEM))
	s.awaitPublished(d, cluster.Key.ID, next.ID)
	token := s.signToken(next, "shop/api", "sts.amazonaws.com")
	for in, refusal := range map[*scenario]string{s: "<nil>", willing: "<nil>", denying: "No OpenIDConnect provider"} {
		contains(t, fmt.Sprint(in.exchange(in.STS, in.roleFor("app", "shop/api"), token)), refusal)
	}

	denying.Restrict("")
	d.awaitUpToDate()
	equal(t, "the third provider exists", denying.provider().Exists, true)
}

func TestSilentAccountHoldsUpNoKey(t *testing.T) {
	s := newScenario(t, moto...).inBucket().with("--external-id", "platform", "--no-iam")
	key, next := theLab.NewECKey(), theLab.NewECKey()
	keyFile := theLab.File("sa.pub", key.PublicPEM)
	silent, willing := s.addAccount(), s.addAccount()
	silent.Intercept(func(_ lab.Call, _ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	d := s.startDaemon("--no-cluster", "--key", keyFile)
	d.await("the willing account has its provider", func() bool { return willing.provider().Exists })
	replaceFile(t, keyFile, next.PublicPEM)
	s.awaitPublished(d, key.ID, next.ID)
	d.awaitMetric(`irsad_passes_total{result="failure"} 0`)
	s.hasNoProvider()
}

func TestAccountRolesPolicyIsNotForTheCallersAccount(t *testing.T) {
	s := newScenario(t, moto...).inBucket().with("--external-id", "platform")
	s.withKey()
	further := s.addAccount()
	further.Restrict(s.permissions("account-role"))
	s.irsad("apply").succeeds()
	equal(t, "the provider exists", further.provider().Exists, true)
}

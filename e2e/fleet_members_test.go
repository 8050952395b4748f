package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// fleetRow returns a member's cells in the table of `irsad status --fleet`.
func fleetRow(table, member string) string {
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); len(cells) > 1 && cells[0] == member {
			return strings.Join(cells[1:], " ")
		}
	}
	return "none in:\n" + table
}

func TestCommandsReachAMemberThroughItsSecret(t *testing.T) {
	f := newFleet(t)
	prod, namesake := f.member("a", "prod").withKey().create(), f.member("b", "prod").withKey().create()
	workload := prod.startAPIServer()
	workload.CreateServiceAccount("default", "default")
	workload.CreateNamespace("shop")
	d := f.startDaemon("--interval", "24h")
	prod.awaitState(d, "ready")
	namesake.awaitState(d, "published")

	role := "arn:aws:iam::" + f.ID + ":role/" + prod.namespace + "_prod_shop.api"
	f.irsad("role", "create", "--service-account", "shop/api").fails("--member")
	prod.irsad("role", "create", "--service-account", "shop/api").succeeds(role)
	contains(t, workload.MustCall(http.MethodGet, "/api/v1/namespaces/shop/serviceaccounts/api", ""), role)
	namesake.irsad("role", "create", "--service-account", "shop/api").fails("prod-kubeconfig")
	namesake.irsad("role", "create", "--service-account", "shop/api", "--role-only").succeeds(namesake.namespace + "_prod_shop.api")
	equal(t, "the refusal", fmt.Sprint(f.exchange(f.STS, role, workload.Token("shop", "api", "sts.amazonaws.com"))), "<nil>")
	contains(t, namesake.refusal(role, namesake.key), "Not authorized")

	prod.irsad("role", "list").succeeds(role).neverShows(namesake.namespace)
	prod.irsad("audit").succeeds("this cluster", "shop/api")
	prod.irsad("audit", "--static-keys").succeeds("Workloads read: 0")
	prod.irsad("migrate").succeeds(workload.URL)
	namesake.irsad("migrate").fails("prod-kubeconfig")
	prod.irsad("doctor", "--service-account", "shop/api").fails("no MutatingWebhookConfiguration")
	prod.irsad("role", "delete", "--service-account", "shop/api", "--yes").succeeds()
	if account := workload.MustCall(http.MethodGet, "/api/v1/namespaces/shop/serviceaccounts/api", ""); strings.Contains(account, role) {
		t.Errorf("the deleted role is still in %s", account)
	}

	table := f.irsad("status").fails("has yet to boot").Stdout
	equal(t, "a running member", fleetRow(table, prod.id()), "ready yes yes yes no yes")
	equal(t, "one that has not booted", fleetRow(table, namesake.id()), "published yes yes unknown unknown unknown")

	// The Secrets stay as they are, and the next pass on the timer is a day away.
	next := theLab.NewECKey()
	workload.Accepted = append(workload.Accepted, next)
	workload.Restart()
	prod.awaitPublished(d, prod.key.ID, next.ID)

	prod.patch(`{"spec":{"paused":true}}`)
	d.awaitMetric(`irsad_fleet_clusters{state="paused"} 1`)
	prod.withKey(next, theLab.NewECKey())
	prod.irsad("status").fails("Paused:").neverSays("Not ready, retrying")
	equal(t, "a paused member", fleetRow(f.irsad("status").Stdout, prod.id()), "paused no yes yes no yes")
}

func TestStatusFailsOnAnIssuerThatOutlivesItsCluster(t *testing.T) {
	for name, state := range map[string]func(*scenario) []string{
		"bucket": func(*scenario) []string { return nil },
		"folder": func(*scenario) []string { return []string{"--state", "dir", "--state-dir", theLab.Dir()} },
		"Secret": func(s *scenario) []string { return []string{"--state", "secret://default/" + s.name} },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.with(state(f.scenario)...)
			deleted, unlabelled := f.member("a", "deleted").withKey().create(), f.member("a", "unlabelled").withKey().create()
			f.irsad("apply")
			deleted.publishes(deleted.key.ID)
			unlabelled.patch(`{"metadata":{"labels":{"irsad.dev/issuer":null}}}`)
			deleted.patch(`{"metadata":{"finalizers":null}}`)
			f.call(http.MethodDelete, deleted.path(), "")

			advice := "irsad destroy --member " + deleted.id()
			table := f.irsad("status").fails(advice).Stdout
			equal(t, "the deleted Cluster", fleetRow(table, deleted.id()), "gone - - - - -")
			equal(t, "the unlabelled one", fleetRow(table, unlabelled.id()), "unmanaged - - - - -")
			deleted.irsad("status").fails(advice)

			f.irsad(append(strings.Fields(advice)[1:], "--yes")...).succeeds()
			deleted.hasNoProvider()
			f.irsad("status").succeeds("None failed").neverShows(deleted.id())
			deleted.irsad("status").fails("destroyed").neverShows(advice)
		})
	}
}

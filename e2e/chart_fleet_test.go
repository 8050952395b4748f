package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// grantsAndSettings returns a line for each RBAC rule of a rendering, and one for each variable.
func grantsAndSettings(t *testing.T, example string, args ...string) (grants, settings []string) {
	t.Helper()
	for _, document := range yamlDocuments(helmTemplate(t, "fleet", example, args...).succeeds().Stdout) {
		object := decode[struct {
			Metadata struct{ Namespace string }
			Rules    []rbacv1.PolicyRule
			Spec     struct{ Template corev1.PodTemplateSpec }
		}](t, document)
		for _, rule := range object.Rules {
			grants = append(grants, fmt.Sprint(object.Metadata.Namespace, rule.Verbs, rule.Resources))
		}
		for _, container := range object.Spec.Template.Spec.Containers {
			for _, variable := range container.Env {
				settings = append(settings, variable.Name+"="+variable.Value)
			}
		}
	}
	return grants, settings
}

func TestChartGivesAFleetItsRulesAndNoOthers(t *testing.T) {
	needs(t, "helm")
	everywhere := []string{
		"[get list watch patch] [clusters]", "[get list watch] [secrets]", "[get] [namespaces]",
		"[get] [awsclusters awsclustercontrolleridentities awsclusterroleidentities awsclusterstaticidentities]", "[create] [events]",
	}
	withLedgers := append(slices.Clone(everywhere), "fleet[get create update] [secrets]")
	for _, c := range []struct {
		example, values  string
		grants, settings []string
	}{
		{"fleet",
			`fleet.rate=3,fleet.maxPerNamespace=100000,fleet.providerQuota=700,fleet.providerNamespace=capa,fleet.namespaceSelector=tier in (a\,b)`,
			everywhere, []string{
				"IRSAD_FLEET=true", "IRSAD_FLEET_RATE=3", "IRSAD_MAX_PER_NAMESPACE=100000",
				"IRSAD_PROVIDER_QUOTA=700", "IRSAD_PROVIDER_NAMESPACE=capa", "IRSAD_NAMESPACE_SELECTOR=tier in (a,b)",
			}},
		{"fleet-serve", "", withLedgers, []string{"IRSAD_STATE=secret://fleet/irsad-state", "IRSAD_LISTEN=:8443"}},
		{
			"fleet-serve", "fleet.state=s3://ledgers/a,aws.region=eu-west-1,serve.tlsSecret=tls", everywhere, []string{"IRSAD_STATE=s3://ledgers/a"},
		},
		{"fleet-cluster-buckets", "", withLedgers, []string{"IRSAD_STATE=secret://fleet/irsad-state", "IRSAD_CLUSTER_BUCKETS=true"}},
	} {
		grants, settings := grantsAndSettings(t, c.example, "--set", c.values)
		equal(t, "the rules of "+c.example, grants, c.grants)
		contains(t, strings.Join(settings, "\n"), c.settings...)
	}
	single := helmTemplate(t, "a", "serve").succeeds()
	single.neverShows("FLEET")
	single.neverShows("cluster.x-k8s.io")
}

func TestBadFleetValuesAreNamed(t *testing.T) {
	needs(t, "helm")
	for _, c := range [][3]string{
		{"fleet", "fleet.enabled=false", "set fleet.enabled"},
		{"register", "fleet.enabled=true", "use mode s3 or serve"},
		{"job", "fleet.enabled=true", "a fleet has to watch"},
		{"fleet", "fleet.namespaceSelector=", "set fleet.namespaceSelector to the namespaces that may, or set fleet.allNamespaces"},
		{"fleet", "fleet.allNamespaces=true", "choose one"},
		{"fleet", "clusterName=prod", "remove clusterName and apiServers"},
		{"fleet", "jwksPath=ledger.json", "open the fleet's ledgers"},
		{"fleet", "fleet.clusterBuckets=true", "a way to host of its own"},
		{"fleet-cluster-buckets", "s3.allowPublicPolicy=false", "set s3.allowPublicPolicy"},
		{"fleet-serve", "fleet.state=s3://ledgers", "set aws.region"},
		{"fleet-serve", "fleet.state=s3://ledgers,aws.region=eu-west-1", "set serve.tlsSecret or serve.plainHTTP"},
		{"fleet-serve", "fleet.state=s3://ledgers,aws.region=eu-west-1,serve.acme.enabled=true", "set serve.tlsSecret or serve.plainHTTP"},
		{"fleet", "fleet.state=secret://tenant/state", "state"},
		{"fleet", "fleet.rate=0", "rate"},
		{"fleet", "fleet.namespaceSelector=a=$(AWS_CONFIG_FILE)", "namespaceSelector"},
	} {
		helmTemplate(t, "a", c[0], "--set", c[1]).fails(c[2])
	}
}

//go:build long

package e2e

import (
	"fmt"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/e2e/lab"
)

const chartMember = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod, namespace: shop, labels: {irsad.dev/issuer: enabled}}
spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: prod}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: prod, namespace: shop}
spec: {region: ` + lab.Region + `, s3Bucket: {name: %s}, identityRef: {kind: AWSClusterControllerIdentity, name: default}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterControllerIdentity
metadata: {name: default}
spec: {allowedNamespaces: {list: [shop]}}`

// installFleetChart makes a management cluster whose one member is the shared cluster, as shop/prod.
func (s *scenario) installFleetChart(example string, args ...string) *installation {
	s.Helper()
	management, workload := newCluster(s.T), sharedCluster()
	management.InstallClusterAPI("clusters", "awsclusters", "awsclustercontrolleridentities")
	workload.MustKubectl("create", "namespace", s.name)
	management.MustKubectl("create", "namespace", "shop")
	management.MustKubectl("label", "namespace", "shop", "irsad.dev/tenant=true")
	management.MustKubectl("create", "secret", "generic", "-n", "shop", "prod-sa", "--from-file=tls.crt="+workload.Key.PublicFile)
	management.MustKubectl("create", "secret", "generic", "-n", "shop", "prod-kubeconfig",
		"--from-literal=value="+workload.MustKubectl("config", "view", "--flatten"))
	createObject(management, chartMember, s.name)
	return s.installChart(management, example, args...)
}

func (release *installation) awaitChartMember(r replica) {
	release.Helper()
	r.await("the member has its ConfigMap, annotations and an Event", func() bool {
		return sharedCluster().Kubectl("get", "configmap", "-n", release.name, "trust").Code == 0 &&
			strings.Contains(release.cluster.MustKubectl("get", "clusters", "-n", "shop", "-o", "yaml"), release.ProviderARN(release.issuer)) &&
			strings.Contains(release.cluster.MustKubectl("get", "events", "-n", "shop"), "cluster/prod")
	})
	r.awaitReady()
	equal(release.T, "issuer-url", release.configMap()["issuer-url"], release.issuer)
	equal(release.T, "ConfigMaps in the management cluster",
		release.cluster.MustKubectl("get", "configmaps", "-n", release.name, "-o", "name"), "")
	if strings.Contains(r.Output(), "grant irsad's user") {
		release.Errorf("with the chart's rules:\n%s", r.Output())
	}
}

func TestChartKeepsAFleetInABucket(t *testing.T) {
	s := newScenario(t, forPods...).inBucket().underPrefix("clusters/shop/prod")
	release := s.installFleetChart("fleet", "--set", "s3.bucket="+s.name)
	for _, r := range []replica{release.start(), release.start()} {
		release.awaitChartMember(r)
	}
	s.publishes(sharedCluster().Key.ID)
}

func TestChartKeepsAFleetInItsClustersBuckets(t *testing.T) {
	s := newScenario(t, forPods...).inBucket().underPrefix("shop/prod")
	s.createBucket()
	tags := []types.Tag{{Key: new("sigs.k8s.io/cluster-api-provider-aws/cluster/prod"), Value: new("owned")}}
	must(s.S3.PutBucketTagging(t.Context(), &s3.PutBucketTaggingInput{Bucket: &s.name, Tagging: &types.Tagging{TagSet: tags}}))
	release := s.installFleetChart("fleet-cluster-buckets")
	release.awaitChartMember(release.start())
	s.publishes(sharedCluster().Key.ID)
}

func TestChartKeepsAFleetsLedgersInABucket(t *testing.T) {
	s := newScenario(t, forPods...)
	s.issuer = "https://oidc.example.com/shop/prod"
	s.createBucket()
	release := s.installFleetChart("fleet-serve", "--set", "serve.plainHTTP=true,aws.region="+lab.Region+",fleet.state=s3://"+s.name)
	plain := lab.FreeAddress()
	r := release.start("IRSAD_LISTEN=" + plain)
	ingress := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: plain})
	s.Route("oidc.example.com", theLab.Serve(new(theLab.CA.Issue("oidc.example.com")), ingress))
	release.awaitChartMember(r)
	s.publishes(sharedCluster().Key.ID)
	contains(t, s.object(".irsad/shop/prod/ledger.json"), s.issuer)
	equal(t, "Secrets", release.cluster.MustKubectl("get", "secrets", "-n", s.name, "-o", "name"), "secret/irsad-aws")
}

func TestChartServesAFleetAndNeedsEachRule(t *testing.T) {
	s := newScenario(t, forPods...)
	s.issuer = "https://oidc.example.com/shop/prod"
	release := s.installFleetChart("fleet-serve", "--set", "fleet.allNamespaces=false,fleet.namespaceSelector=irsad.dev/tenant,logLevel=debug")
	start := func() replica {
		r := release.start()
		s.Route("oidc.example.com", r.https)
		return r
	}

	manifests := helmTemplate(t, s.name, "fleet-serve", "--show-only", "templates/rbac-fleet.yaml").Stdout
	restore := func() { release.cluster.MustKubectl("apply", "-f", theLab.File("rbac.yaml", []byte(manifests))) }
	everywhere := "clusterrole/" + s.name + ":irsad"
	rules := []struct {
		role     string
		index    int
		resource string
	}{
		{"role/irsad", 0, "secrets"}, {everywhere, 0, "clusters"}, {everywhere, 1, "secrets"},
		{everywhere, 2, "namespaces"}, {everywhere, 3, "awsclusters"}, {everywhere, 4, "events"},
	}
	equal(t, "rules in the chart", strings.Count(manifests, "- apiGroups:"), len(rules))
	for _, rule := range rules {
		release.cluster.MustKubectl("patch", rule.role, "-n", s.name, "--type=json",
			"-p", fmt.Sprintf(`[{"op":"remove","path":"/rules/%d"}]`, rule.index))
		start().awaitLog(`\" on ` + rule.resource).Kill()
		restore()
	}

	release.awaitChartMember(start())
	s.trust(release.secret("irsad-state-ca")["ca.pem"])
	s.publishes(sharedCluster().Key.ID)
}

//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"testing"
)

func TestChartPublishesBehindCloudFrontForTwoAccounts(t *testing.T) {
	s := newScenario(t, forPods...).inBucket()
	s.issuer = "https://oidc.example.com/prod"
	s.PointAtCloudFront("oidc.example.com")
	other := s.addAccount()
	release := s.installChart(sharedCluster(), "cloudfront", "--set", fmt.Sprintf(
		"s3.bucket=%s,s3.cloudFront.certificateARN=%s,iam.accountRoles={arn:aws:iam::%s:role/irsad},jwksPath=keys.json,s3.encryption=sse-s3",
		s.name, s.certificateARN(), other.ID))

	release.start("IRSAD_EXTERNAL_ID=another").awaitLog("AWS refused sts:AssumeRole").Kill()
	other.hasNoProvider()

	release.start().awaitUpToDate()
	s.publishes(sharedCluster().Key.ID)
	equal(t, "blocks", s.publicAccessBlock(), publicAccessBlock{true, true, true})
	equal(t, "the second account's audiences", other.provider().ClientIDs, defaultAudiences)
}

func TestChartLeavesAnAdoptedIssuerItsWayAndAudiences(t *testing.T) {
	s := newScenario(t, forPods...)
	cluster := sharedCluster()
	kOps := layouts["kOps"]
	role := s.createByHand(kOps, cluster.Call(http.MethodGet, "/openid/v1/jwks", "").Body)
	s.irsad("apply", "--adopt", "--issuer-url", s.issuer, "--kubeconfig", cluster.Kubeconfig, "--no-configmap").succeeds()
	policy := s.accountState().Policy

	release := s.installChart(cluster, "s3", "--set", "clusterName=,s3.bucket="+s.name+",s3.prefix="+kOps.prefix)
	release.start().awaitUpToDate().Kill()
	equal(t, "audiences", s.provider().ClientIDs, kOps.audiences)
	equal(t, "the bucket's policy", s.accountState().Policy, policy)
	equal(t, "refusal", fmt.Sprint(s.exchange(s.STS, role, s.signToken(cluster.Key, "shop/api", kOps.audiences[0]))), "<nil>")

	release.start("IRSAD_AUDIENCE=sts.amazonaws.com").awaitUpToDate()
	equal(t, "audiences, once one is asked for", sorted(s.provider().ClientIDs...), []string{"amazonaws.com", "sts.amazonaws.com"})
}

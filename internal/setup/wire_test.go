package setup

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/trust/awsiam"
	"github.com/irsad/irsad/publisher/s3"
)

func TestHostAndLedgerFollowTheSettings(t *testing.T) {
	isolate(t)
	const (
		bucketURL = "https://b-1.s3.eu-west-1.amazonaws.com"
		ownURL    = "https://oidc.example.com"
		// The hash in this name is part of the stored format.
		externalLedger = "ledger-ba5ec80cb368864e.json"
	)
	for _, test := range []struct{ flags, host, issuerURL, ledger string }{
		{inBucket, "*s3.Publisher", bucketURL, "s3://b-1/.irsad/ledger.json"},
		{inBucket + " --prefix a/b", "*s3.Publisher", bucketURL + "/a/b", "s3://b-1/a/b/.irsad/ledger.json"},
		{inBucket + " --state s3://b-2/p", "*s3.Publisher", bucketURL, "s3://b-2/p/.irsad/ledger.json"},
		{inBucket + " --state secret://ops/state", "*s3.Publisher", bucketURL, "secret://ops/state"},
		{inBucket + atURL + otherStore, "*s3.Publisher", ownURL, "s3://b-1/.irsad/ledger.json"},
		{served, "*https.Publisher", ownURL, "~/.local/state/irsad/ledger.json"},
		{served + " --state-dir state", "*https.Publisher", ownURL, "state/ledger.json"},
		{served + " --distro k3s", "*https.Publisher", ownURL, "secret://kube-system/irsad-state"},
		{inWebRoot, "*folder.Publisher", ownURL, "~/.local/state/irsad/ledger.json"},
		{atURL, "external.Publisher", ownURL, "~/.local/state/irsad/" + externalLedger},
		{atURL + " --state s3://b-2 --region eu-west-1", "external.Publisher", ownURL, "s3://b-2/.irsad/" + externalLedger},
	} {
		t.Run(test.flags, func(t *testing.T) {
			parts := wired(t, test.flags+withCluster)
			equal(t, "host", fmt.Sprintf("%T", parts.Publisher), test.host)
			equal(t, "issuer", parts.Location.Issuer.URL(), test.issuerURL)
			equal(t, "ledger", locationOf(parts.Storage.Ledger), test.ledger)
			equal(t, "has a server", parts.HTTPS != nil, test.host == "*https.Publisher")
			_, isLedgerInS3 := parts.Storage.Ledger.(s3store.Object)
			equal(t, "inspects a bucket", parts.Inspector != nil, isLedgerInS3 || test.host == "*s3.Publisher")
		})
	}
}

func TestPublicAccessAndLedgerEncryption(t *testing.T) {
	isolate(t)
	const sseS3 = types.ServerSideEncryptionAes256
	for _, test := range []struct {
		flags      string
		way        *ledger.Access
		encryption types.ServerSideEncryption
	}{
		{"", nil, sseS3},
		{" --public-by policy", new(ledger.ByPolicy), sseS3},
		{" --public-by acl", new(ledger.ByACL), sseS3},
		{" --cloudfront", new(ledger.ByCloudFront), sseS3},
		{" --public-by none", new(ledger.Unmanaged), ""},
		{" --public-by none --encryption sse-s3", new(ledger.Unmanaged), sseS3},
		{" --cloudfront-id E2QWRUHAPOMQZL" + atURL, new(ledger.Unmanaged), ""},
		{" --encryption bucket", nil, ""},
		{" --state s3://b-2", nil, ""},
	} {
		t.Run(test.flags, func(t *testing.T) {
			parts := wired(t, inBucket+noCluster+test.flags)
			equal(t, "way", as[*s3.Publisher](t, parts.Publisher).PublicBy, test.way)
			equal(t, "encryption", as[s3store.Object](t, parts.Storage.Ledger).Encryption, test.encryption)
		})
	}
}

func TestCloudFrontNamesTheIssuerUnlessItHasADomain(t *testing.T) {
	isolate(t)
	equal(t, "without a domain", wired(t, inBucket+noCluster+" --cloudfront").Location.IsUnnamed, true)
	equal(t, "with a domain", wired(t, inBucket+noCluster+" --cloudfront"+atURL).Location.IsUnnamed, false)
}

func TestPrivateKeysAreNeverStoredInS3(t *testing.T) {
	isolate(t)
	for _, test := range []struct{ flags, ca, acme string }{
		{"", "state/ca.pem", ""},
		{" --state s3://b-1 --region eu-west-1", "state/ca.pem", ""},
		{" --state secret://ops/state", "secret://ops/state-ca", ""},
		{" --acme", "", "state/acme.json"},
		{" --acme --state s3://b-1 --region eu-west-1", "", "state/acme.json"},
		{" --acme --state secret://ops/state", "", "secret://ops/state-acme"},
		{" --plain-http", "", ""},
		{" --tls-cert a --tls-key b", "", ""},
	} {
		t.Run(test.flags, func(t *testing.T) {
			server := wired(t, served+withCluster+" --state-dir state"+test.flags).HTTPS
			var ca, acme string
			if server.CA != nil {
				ca = locationOf(server.CA.Store)
			}
			if server.ACME != nil {
				acme = locationOf(server.ACME.Store)
			}
			equal(t, "CA", ca, test.ca)
			equal(t, "ACME", acme, test.acme)
		})
	}
}

func TestKeySources(t *testing.T) {
	isolate(t)
	const (
		k3sKey  = "/var/lib/rancher/k3s/server/tls/service.key"
		rke1Key = "/etc/kubernetes/ssl/kube-service-account-token-key.pem"
	)
	for _, test := range []struct {
		flags      string
		hasCluster bool
		files      int
		nodeFile   string
	}{
		{withCluster, true, 0, ""},
		{withCluster + " --key a.pub", true, 1, ""},
		{noCluster + " --key a.pub --key b.pub", false, 2, ""},
		{withCluster + " --distro k3s --key a.pub", true, 2, k3sKey},
		{withCluster + " --distro k3s --key " + k3sKey, true, 1, ""},
		{" --distro rke1", false, 1, rke1Key}, // This installer leaves no kubeconfig on its nodes.
	} {
		t.Run(test.flags, func(t *testing.T) {
			parts := wired(t, inBucket+test.flags)
			equal(t, "the cluster is a source", parts.Sources.Cluster != nil, test.hasCluster)
			equal(t, "has API servers", parts.APIServers != nil, test.hasCluster)
			equal(t, "key files", len(parts.Sources.Files), test.files)
			equal(t, "the installer's file", parts.Sources.NodeFile, test.nodeFile)
		})
	}
}

func TestTrustSteps(t *testing.T) {
	isolate(t)
	type trust struct {
		Providers                      []plan.StepName
		ObserveOnly, ConfigMap, Canary bool
	}
	own := []plan.StepName{plan.StepProvider}
	for flags, want := range map[string]trust{
		withCluster:                     {Providers: own, ConfigMap: true, Canary: true},
		withCluster + " --no-configmap": {Providers: own, Canary: true},
		withCluster + " --no-canary":    {Providers: own, ConfigMap: true},
		withCluster + " --no-iam":       {Providers: own, ObserveOnly: true, ConfigMap: true, Canary: true},
		noCluster + " --no-canary":      {Providers: own},
		withCluster + otherRole:         {Providers: append(own, "account/444455556666"), ConfigMap: true, Canary: true},
	} {
		parts := wired(t, inBucket+flags)
		registrar := as[*awsiam.Registrar](t, parts.Registrar)
		equal(t, flags, trust{registrar.Steps(), registrar.ObserveOnly, parts.ConfigMap != nil, parts.Canary != nil}, want)
	}
}

func TestRefusedIssuers(t *testing.T) {
	isolate(t)
	const withPort = noCluster + " --issuer-url https://oidc.example.com:8443"
	checkRefusals(t, errorOf((*Setup).ForStatus), []refusal{
		{noCluster, "--issuer-url", noCluster + atURL},
		{noCluster + " --bucket b-1", "--region", noCluster + inBucket},
		{noCluster + " --bucket b-1" + atURL, "--region", noCluster + inBucket + atURL},
		{noCluster + " --bucket a.b --region eu-west-1", "--bucket", noCluster + " --bucket a.b --region eu-west-1" + atURL},
		{noCluster + " --bucket b-1 --region auto", "--region", noCluster + " --bucket b-1 --region auto" + atURL + otherStore},
		{noCluster + inBucket + " --jwks-path .irsad/ledger.json", "--jwks-path", noCluster + inBucket + " --jwks-path jwks.json"},
		{noCluster + inBucket + " --jwks-path *", "--jwks-path", noCluster + inBucket + " --jwks-path /openid/v1/jwks"},
		{withPort, "--no-iam", withPort + " --no-iam"},
		{withPort + " --no-iam" + otherRole, "--issuer-url", noCluster + atURL + " --no-iam" + otherRole},
		{noCluster + atURL + " --tls-cert a --tls-key b", "--listen", noCluster + served + " --tls-cert a --tls-key b"},
		{noCluster + atURL + " --issuer-ca absent.pem", "--issuer-ca", noCluster + atURL},
	})
}

func TestRefusedBuckets(t *testing.T) {
	isolate(t)
	const (
		bucket      = noCluster + inBucket
		cloudFront  = bucket + " --cloudfront"
		certificate = " --cloudfront-certificate arn:aws:acm:us-east-1:111122223333:certificate/a"
		ownAddress  = " --issuer-url https://b-1.s3.eu-west-1.amazonaws.com"
	)
	checkRefusals(t, errorOf((*Setup).ForStatus), []refusal{
		{bucket + otherStore, "--issuer-url", bucket + otherStore + atURL},
		{bucket + atURL + " --s3-profile store", "--s3-endpoint", bucket + atURL + " --s3-profile store" + otherStore},
		{bucket + " --issuer-url https://b-2.s3.eu-west-1.amazonaws.com", "--bucket", bucket + ownAddress},
		{bucket + ownAddress + "/p", "--prefix", bucket + ownAddress + "/p --prefix p"},
		{bucket + " --issuer-url https://b-1.s3.us-east-2.amazonaws.com", "--region us-east-2", bucket + ownAddress},
		{cloudFront + otherStore, "--cloudfront", cloudFront},
		{noCluster + " --bucket b-1 --region cn-north-1 --cloudfront", "--cloudfront", noCluster + " --bucket b-1 --region cn-north-1"},
		{cloudFront + ownAddress, "--cloudfront", cloudFront + atURL},
		{cloudFront + atURL + "/p", "--prefix", cloudFront + atURL + "/p --prefix p"},
		{cloudFront + certificate + " --issuer-url https://d1.cloudfront.net", "--cloudfront-certificate", cloudFront + certificate + atURL},
	})
}

func TestRefusedClustersAndAccounts(t *testing.T) {
	isolate(t)
	const (
		bucket   = noCluster + inBucket
		inSecret = inBucket + " --distro rke1 --state secret://ops/state"
	)
	checkRefusals(t, errorOf((*Setup).ForStatus), []refusal{
		{inBucket, "--no-cluster", bucket},
		{inSecret, "--kubeconfig", inSecret + withCluster},
		{bucket + " --account-role arn:aws-cn:iam::444455556666:role/irsad", "--account-role", bucket + otherRole},
		{bucket + otherRole + otherRole + "-2", "--account-role", bucket + otherRole + " --account-role arn:aws:iam::777788889999:role/irsad"},
	})
}

func TestRefusedLedgerLocations(t *testing.T) {
	isolate(t)
	writeFile(t, "once-shared/spare/ledger.json", "{}")
	const (
		webRoot    = noCluster + inWebRoot
		server     = noCluster + served
		onceShared = server + " --state-dir once-shared"
	)
	checkRefusals(t, errorOf((*Setup).ForStatus), []refusal{
		{webRoot + " --state-dir www/state", "--state-dir", webRoot + " --state-dir www-state"},
		{webRoot + " --state-dir www", "--state-dir", webRoot + " --state-dir ."},
		{webRoot + " --state s3://b-1 --region eu-west-1 --state-dir www", "--state-dir", webRoot + " --state s3://b-1 --region eu-west-1"},
		{server + " --state s3://b-1", "--region", server + " --state s3://b-1 --region eu-west-1"},
		{onceShared, "--state", server + " --state-dir never-shared"},
		{onceShared, "--state", onceShared + " --state dir"},
	})
}

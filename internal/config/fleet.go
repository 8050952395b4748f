package config

import (
	"errors"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/irsad/irsad/internal/kube"
)

// Fleet is how irsad keeps an issuer for each of Cluster API's Clusters.
type Fleet struct {
	Enabled bool
	Member  kube.ObjectName
	// NamespaceSelector has been checked.
	NamespaceSelector string
	MaxPerNamespace   int
	ProviderQuota     int
	Rate              int
	ClusterBuckets    bool
	ProviderNamespace string
}

// NamesMember reports whether a command is about one Cluster.
func (f Fleet) NamesMember() bool { return f.Member != kube.ObjectName{} }

func (c *Config) fleetSettings() []setting {
	f := &c.Fleet
	return []setting{
		{Fleets, "fleet", boolean(&f.Enabled), "keep an issuer for each Cluster labelled irsad.dev/issuer=enabled; the kubeconfig is the management cluster's"},
		{Fleets, "member", one(&f.Member, parseObjectName), "work on the one Cluster `NAMESPACE/NAME`"},
		{Fleets, "namespace-selector", one(&f.NamespaceSelector, parseSelector), "take only Clusters whose namespace has the labels in `SELECTOR`"},
		{Fleets, "max-per-namespace", one(&f.MaxPerNamespace, parseCount).or("20"), "the most issuers, in `NUMBER`, that one namespace may have"},
		{Fleets, "provider-quota", one(&f.ProviderQuota, parseCount).or("100"), "IAM's quota of providers in an account, as a `NUMBER`; irsad warns from four fifths of it"},
		{Fleets, "fleet-rate", one(&f.Rate, parseCount).or("10"), "the `NUMBER` of routine passes that may begin in a second"},
		{Fleets, "cluster-buckets", boolean(&f.ClusterBuckets), "publish each issuer in its AWSCluster's s3Bucket, by ACL"},
		{Fleets, "provider-namespace", one(&f.ProviderNamespace, parseNamespace).or("capa-system"), "the `NAMESPACE` of Cluster API's AWS provider, for its static identities"},
	}
}

func (c *Config) fleetRules() []rule {
	f, isOne := c.Fleet, c.Fleet.NamesMember()
	return []rule{
		{!f.Enabled && (isOne || f.ClusterBuckets || f.NamespaceSelector != ""), "--member, --cluster-buckets and --namespace-selector are for a fleet; add --fleet"},
		{f.Enabled && !c.Hosts() && !f.ClusterBuckets, "--fleet needs a place for the documents: --bucket, --listen, --web-root or --cluster-buckets"},
		{f.Enabled && (len(c.KeyFiles)+len(c.APIServers) > 0 || c.Distro != "" || c.NoCluster || c.ClusterName != ""),
			"in a fleet each cluster's name and keys come from the management cluster; remove --key, --distro, --api-server, --no-cluster and --cluster-name"},
		{f.Enabled && !isOne && (c.Adopt || c.TakeOver), "--adopt and --take-over are decisions about one cluster; name it with --member"},
		{f.Enabled && c.Wait > 0, "--wait is for one cluster's first boot; in a fleet, `irsad run --fleet` waits for each"},
		{f.Enabled && strings.HasSuffix(c.JWKSPath, "ledger.json"), "--jwks-path would open the fleet's ledgers too; use another, such as keys.json"},
		{f.ClusterBuckets && (c.Hosts() || c.IssuerURL != "" || c.PublicBy != ""), "--cluster-buckets is a way to host of its own; remove --bucket, --listen, --web-root, --issuer-url and --public-by, and give the ledgers a place with --state"},
		{f.ClusterBuckets && !c.AllowPublicPolicy, "--cluster-buckets enables ACLs on buckets that hold nodes' secrets; read what that means in the manual, and pass --allow-public-policy"},
	}
}

var parseNamespace = matching(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`, "must be a namespace's name, in lower-case letters, digits and hyphens")

func parseSelector(text string) (string, error) {
	if _, err := labels.Parse(text); err != nil {
		return "", errors.New("must be a label selector, such as team=platform or tier in (prod,staging)")
	}
	return text, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > 100_000 {
		return 0, errors.New("must be a whole number from 1 to 100000")
	}
	return count, nil
}

// InClusterBucket returns the settings with a bucket and a region that a tenant has written, if S3 would take them.
func (c Config) InClusterBucket(bucket, region string) (_ Config, err error) {
	if bucket == "" {
		return c, errors.New("--cluster-buckets needs an AWSCluster with an s3Bucket, and this Cluster has none; add one, or leave the Cluster to an irsad with --bucket")
	}
	if c.Bucket, err = parseBucket(bucket); err != nil {
		return c, errors.New("the AWSCluster's s3Bucket " + err.Error())
	}
	if c.Region, err = parseRegion(region); err != nil {
		return c, errors.New("the AWSCluster's region " + err.Error())
	}
	c.PublicBy = ByACL
	return c, nil
}

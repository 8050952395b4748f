package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/irsad/irsad/internal/kube"
)

// Fleet holds the settings for keeping one issuer for each Cluster API Cluster.
type Fleet struct {
	Enabled bool
	Member  kube.ObjectName
	// NamespaceSelector is a valid label selector, or empty.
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
	fleet := &c.Fleet
	return []setting{
		{Fleets, "fleet", boolean(&fleet.Enabled),
			"each Cluster labelled irsad.dev/issuer=enabled has an issuer; the kubeconfig is the management cluster's"},
		{Fleets, "member", one(&fleet.Member, kube.ParseObjectName), "work on only the Cluster `NAMESPACE/NAME`"},
		{Fleets, "namespace-selector", one(&fleet.NamespaceSelector, parseSelector),
			"manage only Clusters whose namespace matches the label `SELECTOR`"},
		{Fleets, "max-per-namespace", one(&fleet.MaxPerNamespace, parseCount).withDefault("20"),
			"the largest `NUMBER` of issuers that one namespace may have"},
		{Fleets, "provider-quota", one(&fleet.ProviderQuota, parseCount).withDefault("100"),
			"the `NUMBER` of OIDC providers that IAM allows in an account; irsad warns at 80% of it"},
		{Fleets, "fleet-rate", one(&fleet.Rate, parseCount).withDefault("10"), "the `NUMBER` of routine passes that may begin in a second"},
		{Fleets, "cluster-buckets", boolean(&fleet.ClusterBuckets), "publish each issuer in its AWSCluster's s3Bucket, by ACL"},
		{Fleets, "provider-namespace", one(&fleet.ProviderNamespace, parseDNSLabel).withDefault("capa-system"),
			"the `NAMESPACE` of Cluster API's AWS provider, for its static identities"},
	}
}

func (c *Config) fleetRules() []rule {
	fleet := c.Fleet
	return []rule{
		{!fleet.Enabled && (fleet.NamesMember() || fleet.ClusterBuckets || fleet.NamespaceSelector != ""),
			"--member, --cluster-buckets and --namespace-selector are for a fleet; add --fleet"},
		{fleet.Enabled && !c.Hosts() && !fleet.ClusterBuckets,
			"--fleet needs a place for the documents: --bucket, --listen, --web-root or --cluster-buckets"},
		{fleet.Enabled && (len(c.KeyFiles)+len(c.APIServers) > 0 || c.Distro != "" || c.NoCluster || c.ClusterName != ""),
			"in a fleet each cluster's name and keys come from the management cluster; " +
				"remove --key, --distro, --api-server, --no-cluster and --cluster-name"},
		{fleet.Enabled && !fleet.NamesMember() && (c.Adopt || c.TakeOver),
			"--adopt and --take-over apply to one cluster; name it with --member"},
		{fleet.Enabled && c.Wait > 0,
			"--wait cannot be combined with --fleet; use `irsad run --fleet`, which waits for each cluster"},
		{fleet.Enabled && strings.HasSuffix(c.JWKSPath, "ledger.json"),
			"--jwks-path would open the fleet's ledgers to the public too; use another, such as keys.json"},
		{fleet.ClusterBuckets && (c.Hosts() || c.IssuerURL != "" || c.PublicBy != ""),
			"--cluster-buckets is a way to host of its own; remove --bucket, --listen, --web-root, --issuer-url and --public-by, " +
				"and say where the ledgers go with --state"},
		{fleet.ClusterBuckets && !c.AllowPublicPolicy,
			"--cluster-buckets enables ACLs on buckets that hold nodes' secrets; " +
				"read what that means in the manual, and pass --allow-public-policy"},
	}
}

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

// InClusterBucket returns a copy of c with the bucket and region of an AWSCluster. A tenant has written those, so both are checked.
func (c Config) InClusterBucket(bucket, region string) (Config, error) {
	if bucket == "" {
		return c, errors.New("--cluster-buckets needs an AWSCluster with an s3Bucket, and this Cluster has none; " +
			"add one, or leave the Cluster to an irsad with --bucket")
	}
	var err error
	c.Bucket, err = parseBucket(bucket)
	if err != nil {
		return c, fmt.Errorf("the AWSCluster's s3Bucket %w", err)
	}
	c.Region, err = parseRegion(region)
	if err != nil {
		return c, fmt.Errorf("the AWSCluster's region %w", err)
	}
	c.PublicBy = ByACL
	return c, nil
}

package setup

import (
	"context"
	"path"
	"path/filepath"
	"sync"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/trust/awsiam"
	"github.com/irsad/irsad/publisher/s3"
)

// A Member is what the management cluster says about one cluster of a fleet.
type Member struct {
	Name kube.ObjectName
	// Pass and Providers are what the pass and the registrar need to know about the cluster.
	Pass      reconcile.Member
	Providers awsiam.Member

	// Cluster is nil if the Cluster is gone, or was not read.
	Cluster *capi.Cluster
	// KeyFiles has the Cluster's signing-key Secret, if there is one.
	KeyFiles []source.File
	// Workload is a client of the cluster itself, or nil if the Cluster is gone.
	Workload *client.Client
	// AWS is the session for the cluster's provider and, with --cluster-buckets, for its Bucket in Region.
	AWS            *session.Session
	Bucket, Region string
}

// ForMember returns the settings of one cluster, with which every command works as it does for a single issuer.
// The issuer's path comes only from the Cluster's namespace and name, so no tenant can claim the path of another.
func (s *Setup) ForMember(ctx context.Context, member Member) (*Setup, error) {
	narrowed := *s
	narrowed.member = &member
	narrowed.aws = member.AWS
	c := &narrowed.config
	if c.Fleet.ClusterBuckets {
		inBucket, err := c.InClusterBucket(member.Bucket, member.Region)
		if err != nil {
			return nil, err
		}
		*c = inBucket
	}
	// Only a command that names this member with --member may recreate its destroyed issuer.
	c.NoRevive = c.NoRevive || c.Fleet.Member != member.Name
	memberPath := member.Name.String()
	if c.Bucket != "" {
		c.Prefix = path.Join(c.Prefix, memberPath)
	}
	if c.IssuerURL != "" {
		c.IssuerURL += "/" + memberPath
	}
	if c.WebRoot != "" {
		c.WebRoot = filepath.Join(c.WebRoot, member.Name.Namespace, member.Name.Name)
	}
	c.ClusterName = memberPath
	c.NoCluster = member.Workload == nil
	// This kubeconfig appears only in printed commands. The user writes it with `clusterctl get kubeconfig`.
	c.Kubeconfig = member.Name.Name + ".kubeconfig"
	c.Context = ""
	narrowed.cloudFrontURL = sync.OnceValues(func() (string, error) { return narrowed.readCloudFrontURL(ctx) })
	return &narrowed, c.Infer("member", memberPath)
}

// Member returns nil unless these are the settings of one cluster in a fleet.
func (s *Setup) Member() *Member { return s.member }

// hostingSession returns the session for the bucket that holds the documents.
func (s *Setup) hostingSession() *session.Session {
	if s.config.Fleet.ClusterBuckets {
		return s.aws
	}
	return s.s3Session
}

// adaptBucketToFleet adjusts a member's host for a bucket that the fleet shares, or for the cluster's own with --cluster-buckets.
func (s *Setup) adaptBucketToFleet(host *s3.Publisher) {
	host.Member = &s3.Member{}
	host.FollowsJWKSPath = false
	host.Bucket.LedgerKey = ""
	if s.config.Fleet.ClusterBuckets {
		host.Member.BucketOf = s.member.Name.Name
		return
	}
	host.Bucket.FleetPrefixPattern = s.fleet.prefixPattern
	if s.aws != s.fleet.aws && host.Credentials != nil {
		host.Credentials = s.fleet.aws
		host.Member.HasOtherCredentials = true
	}
	if s.fleet.state.Bucket == host.Bucket.Name {
		host.Bucket.LedgerKey = stateKey(s.fleet.state, memberLedgerFile(s.member.Name))
	}
}

package setup

import (
	"context"
	"path"
	"path/filepath"
	"sync"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/trust/awsiam"
	"github.com/irsad/irsad/publisher/s3"
)

// A Member is what the management cluster says about one cluster of a fleet.
type Member struct {
	Name kube.ObjectName
	// Pass and Providers are what the pass and the registrar need to know about it.
	Pass      reconcile.Member
	Providers awsiam.Member

	// KeyFiles has the Cluster's signing-key Secret, if there is one. Workload is nil if the Cluster is gone.
	KeyFiles []source.File
	Workload *client.Client
	// AWS is the session for its provider and, with --cluster-buckets, for its Bucket in Region.
	AWS            *session.Session
	Bucket, Region string
}

// ForMember returns the settings of one cluster, with which every command works as it does for a single issuer.
// Its place comes from its namespace and name alone, which no tenant can choose to be another's.
func (s *Setup) ForMember(ctx context.Context, m Member) (_ *Setup, err error) {
	one := *s
	one.member, one.aws = &m, m.AWS
	c := &one.config
	if c.Fleet.ClusterBuckets {
		if *c, err = c.InClusterBucket(m.Bucket, m.Region); err != nil {
			return nil, err
		}
	}
	// Only a command for this very member undoes its teardown.
	c.NoRevive = c.NoRevive || c.Fleet.Member != m.Name
	place := m.Name.String()
	if c.Bucket != "" {
		c.Prefix = path.Join(c.Prefix, place)
	}
	if c.IssuerURL != "" {
		c.IssuerURL += "/" + place
	}
	if c.WebRoot != "" {
		c.WebRoot = filepath.Join(c.WebRoot, m.Name.Namespace, m.Name.Name)
	}
	// The kubeconfig is for printed commands: `clusterctl get kubeconfig` writes it.
	c.ClusterName, c.Kubeconfig, c.Context, c.NoCluster = place, m.Name.Name+".kubeconfig", "", m.Workload == nil
	one.assigned = sync.OnceValues(func() (string, error) { return one.assignedURL(ctx) })
	return &one, c.Infer("member", place)
}

// hostingSession is the one for the documents' bucket.
func (s *Setup) hostingSession() *session.Session {
	if s.config.Fleet.ClusterBuckets {
		return s.aws
	}
	return s.store
}

// makeMembersBucket turns a bucket into one that the fleet's members share, or into one of Cluster API's.
func (s *Setup) makeMembersBucket(host *s3.Publisher) {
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
	if state := s.fleet.state; state.Bucket == host.Bucket.Name {
		host.Bucket.LedgerKey = stateKey(state, memberLedgerFile(s.member.Name))
	}
}

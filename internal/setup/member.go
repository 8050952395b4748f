package setup

import (
	"context"
	"path"
	"path/filepath"
	"sync"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/keys"
)

// A Member is what the management cluster says of one cluster in a fleet.
type Member struct {
	reconcile.Member
	Name kube.ObjectName

	// Keys is nil if there is no such source, and Workload if the Cluster is gone.
	KeySource string
	Keys      func() (keys.Set, error)
	Workload  *client.Client
	// AWS is for its provider and, with --cluster-buckets, for its Bucket in Region.
	AWS            *session.Session
	Bucket, Region string
}

func (m *Member) sources() *reconcile.Sources {
	sources := reconcile.NewSources(m.Name.String(), m.Workload, nil)
	if m.Keys != nil {
		sources.Add(m.KeySource, m.Keys)
	}
	return sources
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

// joinFleet makes a bucket one that members share, or one of Cluster API's.
func (s *Setup) joinFleet(bucket *reconcile.Bucket) {
	bucket.FollowsJWKSPath, bucket.SourceKey = false, ""
	if s.config.Fleet.ClusterBuckets {
		bucket.OfCluster = s.member.Name.Name
		return
	}
	bucket.Siblings = s.fleet.siblings
	if s.aws != s.fleet.aws {
		bucket.Owner = s.fleet.aws
	}
	if state := s.fleet.state; state.Bucket == bucket.Name {
		bucket.SourceKey = stateKey(state, memberLedgerFile(s.member.Name))
	}
}

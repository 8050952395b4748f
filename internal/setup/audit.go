package setup

import (
	"context"

	"github.com/irsad/irsad/internal/aws/audit"
)

// Auditor needs no setting. It does without a cluster, unless one is named in so many words.
func (s *Setup) Auditor(ctx context.Context) (audit.Auditor, error) {
	c := s.config
	a := audit.Auditor{IAM: s.iamDirectory(), Injection: c.Injection(), NoCluster: "--no-cluster is set"}
	if !c.NoCluster {
		a.NeedsCluster = s.namesCluster()
		switch client, err := s.clusterForRoles(", or pass --no-cluster"); {
		case err == nil:
			a.Cluster = client
		case a.NeedsCluster:
			return a, err
		default:
			a.NoCluster = err.Error()
		}
	}
	caller, err := s.aws.Caller(ctx)
	a.Account = caller.Account
	return a, err
}

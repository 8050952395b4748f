// Package audit reports which ServiceAccounts can assume which roles of an account, and what is unsafe or broken about that.
//
// Start with [Auditor.Run]. It reads IAM, the cluster and the issuers first. The pure rules in the check files
// then turn those facts into a [Report].
package audit

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
)

// fetchesAtOnce gets through 100 dead issuers in about half a minute.
const fetchesAtOnce = 16

// An Auditor looks at one account, and at one cluster if it has one.
type Auditor struct {
	Account session.Account
	IAM     iam.Directory
	// Cluster is nil if there is none, and NoCluster then says why.
	Cluster   *client.Client
	NoCluster string
	// NeedsCluster makes the audit fail if the cluster cannot be read. Otherwise its checks are skipped.
	NeedsCluster bool
	Injection    inject.Settings
}

// facts holds everything that the checks use.
type facts struct {
	account   session.Account
	roles     []iam.RoleState
	providers []*provider
	// cluster is nil if none could be read, and noCluster then says why.
	cluster   *clusterFacts
	noCluster string
}

type clusterFacts struct {
	issuerURL string
	accounts  []serviceAccount
}

type serviceAccount struct {
	kube.ObjectName
	// roleARN is the value of the role annotation, or "".
	roleARN string
}

// Run audits the account. It changes nothing.
func (a Auditor) Run(ctx context.Context) (*Report, error) {
	known := facts{account: a.Account, noCluster: a.NoCluster}
	var err error
	known.cluster, err = a.readCluster(ctx)
	if err != nil && a.NeedsCluster {
		return nil, fmt.Errorf("%w; or pass --no-cluster", err)
	}
	if err != nil {
		known.noCluster = err.Error()
	}
	known.providers, err = a.readProviders(ctx)
	if err != nil {
		return nil, err
	}
	known.roles, err = a.IAM.AllRoles(ctx)
	if err != nil {
		return nil, err
	}
	a.IAM.Notify(fmt.Sprintf("read %d roles and %d providers; asking the issuers", len(known.roles), len(known.providers)))
	probeAll(ctx, known.providers)
	return check(known), ctx.Err()
}

func (a Auditor) readCluster(ctx context.Context) (*clusterFacts, error) {
	if a.Cluster == nil {
		return nil, nil
	}
	a.IAM.Notify("reading the ServiceAccounts of " + a.Cluster.Place().Server)
	cluster := &clusterFacts{}
	_, err := client.List(ctx, a.Cluster, client.Collection{Resource: "serviceaccounts"}, func(sa *corev1.ServiceAccount) {
		role, _ := a.Injection.RoleOf(sa.Annotations)
		cluster.accounts = append(cluster.accounts, serviceAccount{kube.ObjectName{Namespace: sa.Namespace, Name: sa.Name}, role.ARN})
	})
	if err != nil {
		return nil, err
	}
	cluster.issuerURL = cmp.Or(a.Cluster.SigningIssuer(ctx), unnamedIssuer)
	return cluster, nil
}

func (a Auditor) readProviders(ctx context.Context) (providers []*provider, err error) {
	arns, err := a.IAM.ProviderARNs(ctx)
	if err != nil {
		return nil, err
	}
	for _, arn := range arns {
		state, err := iam.Provider{Client: a.IAM.Client, ARN: arn}.Read(ctx)
		if err != nil {
			return nil, err
		}
		if state.Exists {
			providers = append(providers, &provider{arn: arn, registered: state})
		}
	}
	return providers, nil
}

func probeAll(ctx context.Context, providers []*provider) {
	var group errgroup.Group
	group.SetLimit(fetchesAtOnce)
	for _, p := range providers {
		group.Go(func() error {
			p.probe = probeIssuer(ctx, p.issuerURL(), p.registered.Thumbprints)
			return nil
		})
	}
	_ = group.Wait() // A probe reports a failure in its result.
}

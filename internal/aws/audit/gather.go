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
	// NeedsCluster makes an error of a cluster that cannot be read.
	NeedsCluster bool
	Injection    inject.Settings
}

// facts are all that the rules go by.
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
	// roleARN is the annotation's, or "".
	roleARN string
}

// Run changes nothing.
func (a Auditor) Run(ctx context.Context) (*Report, error) {
	f := facts{account: a.Account, noCluster: a.NoCluster}
	var err error
	if f.cluster, err = a.readCluster(ctx); err != nil && a.NeedsCluster {
		return nil, fmt.Errorf("%w; or pass --no-cluster", err)
	} else if err != nil {
		f.noCluster = err.Error()
	}
	if f.providers, err = a.readProviders(ctx); err != nil {
		return nil, err
	}
	if f.roles, err = a.IAM.AllRoles(ctx); err != nil {
		return nil, err
	}
	a.IAM.Say(fmt.Sprintf("read %d roles and %d providers; asking the issuers", len(f.roles), len(f.providers)))
	probeAll(ctx, f.providers)
	return judge(f), ctx.Err()
}

func (a Auditor) readCluster(ctx context.Context) (*clusterFacts, error) {
	if a.Cluster == nil {
		return nil, nil
	}
	a.IAM.Say("reading the ServiceAccounts of " + a.Cluster.Place().Server)
	c := &clusterFacts{}
	if _, err := client.List(ctx, a.Cluster, client.Collection{Resource: "serviceaccounts"}, func(sa *corev1.ServiceAccount) {
		role, _ := a.Injection.RoleOf(sa.Annotations)
		c.accounts = append(c.accounts, serviceAccount{kube.ObjectName{Namespace: sa.Namespace, Name: sa.Name}, role.ARN})
	}); err != nil {
		return nil, err
	}
	c.issuerURL = cmp.Or(a.Cluster.SigningIssuer(ctx), unnamedIssuer)
	return c, nil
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
	_ = group.Wait() // a probe's failure is its result
}

package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// ForChange returns the Reconciler of plan and apply. It refuses a bad key file
// before any call is made.
func (s *Setup) ForChange() (*reconcile.Reconciler, error) { return s.forChange(attended) }

func (s *Setup) forChange(mode mode) (*reconcile.Reconciler, error) {
	r, err := s.reconciler(mode)
	if err != nil {
		return nil, err
	}
	r.Consent.Revive = !s.config.NoRevive
	if _, err = r.Sources.FileKeys(); err == nil && r.Host != nil {
		err = r.Sources.Check()
	}
	return r, err
}

// ForWaiting is ForChange for an apply that waits for files that do not exist yet.
func (s *Setup) ForWaiting(ctx context.Context) (*reconcile.Reconciler, error) {
	if err := s.AwaitNode(ctx); err != nil {
		return nil, err
	}
	r, err := s.forChange(unattended)
	if r != nil && (errors.Is(err, fs.ErrNotExist) || s.config.Distro.MayBeWriting(err)) {
		return r, nil
	}
	return r, err
}

// ForStatus returns a Reconciler that reports a bad source beside all else.
func (s *Setup) ForStatus() (*reconcile.Reconciler, error) { return s.probing(attended) }

// ForDaemon returns a Reconciler that waits little for the cluster.
func (s *Setup) ForDaemon() (*reconcile.Reconciler, error) {
	mode := unattended
	mode.isDaemon = true
	return s.probing(mode)
}

func (s *Setup) probing(mode mode) (*reconcile.Reconciler, error) {
	r, err := s.reconciler(mode)
	if err == nil {
		r.Probes, r.Canary.Sings = true, !s.config.NoCanary
	}
	return r, err
}

// ForRotation returns a Reconciler that refuses a bad key file before any call is made.
func (s *Setup) ForRotation() (*reconcile.Reconciler, error) {
	r, err := s.forChange(attended)
	if err == nil {
		r.Consent = reconcile.Consent{}
	}
	return r, err
}

// ReadNextKey returns the keys in the file of --next, and none for an empty path.
func ReadNextKey(path string) (keys.Set, error) {
	if path == "" {
		return keys.Set{}, nil
	}
	if err := config.RefuseFileContent("--next", path); err != nil {
		return keys.Set{}, err
	}
	set, err := keys.ReadFile(path)
	if err != nil {
		return set, fmt.Errorf("--next: %w", err)
	}
	return set, nil
}

// ForRevocation returns a Reconciler that no cluster can hold up for long.
func (s *Setup) ForRevocation() (*reconcile.Reconciler, error) {
	r, err := s.reconciler(unattended)
	if err != nil && !s.config.NoCluster {
		return nil, fmt.Errorf("%w. Unless the ledger is in a Secret, a key can be revoked with --no-cluster", err)
	}
	return r, err
}

// ForKeys returns a Reconciler that is good for ListKeys only, and needs no issuer.
func (s *Setup) ForKeys() (*reconcile.Reconciler, error) {
	if s.config.Hosts() {
		return s.ForStatus()
	}
	if err := s.findNode(); err != nil {
		return nil, err
	}
	sources, err := s.sources(!s.config.NoCluster, attended)
	if err != nil {
		return nil, err
	}
	return reconcile.New(reconcile.Options{Sources: sources}), sources.Check()
}

func (s *Setup) reconciler(mode mode) (*reconcile.Reconciler, error) {
	iss, err := s.configuredIssuer()
	if err == nil {
		err = s.findNode()
	}
	if err != nil {
		return nil, err
	}
	c := s.config
	sources, err := s.sources(!c.NoCluster, mode)
	if err != nil {
		return nil, err
	}
	options := reconcile.Options{
		Issuer: iss, Sources: sources, Retention: ledger.Retention(c.KeyRetention), IsRetentionChosen: c.IsChosen("key-retention"),
		AWS: s.aws, IAM: s.aws.IAM(), Assume: s.assume,
		NoIAM: c.NoIAM, Audiences: c.Audiences, KeepsAudiences: !c.IsChosen("audience"), Thumbprints: c.Thumbprints,
		Canary: reconcile.Canary{ServiceAccount: c.CanaryServiceAccount, RoleARN: c.CanaryRoleARN},
		Consent: reconcile.Consent{
			AdoptDocuments: c.Adopt, AdoptProvider: c.Adopt, AdoptAccounts: c.Adopt, AdoptConfigMap: c.Adopt,
			UnlistedKeys: c.UnlistedKeys, TakeOver: c.TakeOver, ShortenRetention: c.ShortenRetention,
		},
	}
	if !c.NoCluster && !c.NoConfigMap {
		options.ConfigMap = &c.ConfigMap
	}
	if s.member != nil {
		options.Member, options.IssuerCAs, options.Accounts = &s.member.Member, s.fleet.cas, s.fleet.accounts
	} else if options.IssuerCAs, err = s.issuerCAsFor(iss, sources.Cluster); err != nil {
		return nil, err
	} else if options.Accounts, err = s.otherAccounts(); err != nil {
		return nil, err
	}
	if !c.Hosts() {
		s.addLedgerForElsewhere(&options)
	} else if err := s.addHosting(&options, mode); err != nil {
		return nil, err
	}
	return reconcile.New(options), nil
}

func (s *Setup) addHosting(options *reconcile.Options, mode mode) (err error) {
	cluster := options.Sources.Cluster
	if s.fleet != nil {
		cluster = s.fleet.management
	}
	state := s.state(cluster)
	if (s.config.Bucket != "" || state.Bucket != "") && s.aws.Region() == "" {
		return errors.New("a bucket needs its region; pass --region")
	}
	if err := s.checkNotShared(state); err != nil {
		return err
	}
	if options.Ledger, err = s.ledger(state, cluster); err == nil {
		options.Host, err = s.host(options.Issuer, state, cluster)
		options.Spare = s.spare(options, state, mode)
	}
	return err
}

func (s *Setup) host(iss issuer.Issuer, state config.State, cluster *client.Client) (reconcile.Host, error) {
	switch c := s.config; {
	case c.Bucket != "":
		return s.bucket(iss, state), s.checkBucket(iss)
	case c.WebRoot != "":
		return s.folder(state)
	}
	return s.server(iss, state, cluster)
}

func (s *Setup) otherAccounts() (accounts []reconcile.Account, err error) {
	for _, roleARN := range s.config.AccountRoles {
		other, err := s.assume(roleARN)
		switch own := session.Partition(s.aws.Region()); {
		case err != nil:
			return nil, fmt.Errorf("--account-role: %w", err)
		case other.Partition != own:
			return nil, fmt.Errorf("--account-role %s is in another partition than %s, and no role is assumed across those; check --region, or run a second irsad there with --issuer-url alone", roleARN, own)
		case slices.ContainsFunc(accounts, func(a reconcile.Account) bool { return a.ID == other.ID }):
			return nil, fmt.Errorf("--account-role names two roles in the account %s, which has room for one provider of this issuer; remove one", other.ID)
		}
		accounts = append(accounts, other)
	}
	return accounts, nil
}

func (s *Setup) assume(roleARN string) (reconcile.Account, error) {
	other, err := s.aws.Assume(roleARN, s.config.ExternalID)
	if err != nil {
		return reconcile.Account{}, err
	}
	return reconcile.AccountOf(other), nil
}

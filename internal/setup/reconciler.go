package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/account"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher/s3"
)

// ForChange returns the Reconciler of plan and apply. It refuses a bad key file
// before any call is made.
func (s *Setup) ForChange() (*reconcile.Reconciler, error) { return s.forChange(attended) }

func (s *Setup) forChange(mode mode) (*reconcile.Reconciler, error) {
	r, err := s.reconciler(mode)
	if err != nil {
		return nil, err
	}
	r.Consent.Revive = true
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
func (s *Setup) ForDaemon() (*reconcile.Reconciler, error) { return s.probing(unattended) }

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
	if s.config.Bucket != "" || s.config.Listen != "" {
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
	iss, err := s.Issuer()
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
		Issuer: iss, Sources: sources, Retention: ledger.Retention(c.KeyRetention),
		AWS: s.aws, NoIAM: c.NoIAM, Audiences: c.Audiences, Thumbprints: c.Thumbprints,
		Canary:  reconcile.Canary{ServiceAccount: c.CanaryServiceAccount, RoleARN: c.CanaryRoleARN},
		Consent: reconcile.Consent{AdoptDocuments: c.Adopt, AdoptProvider: c.Adopt, AdoptConfigMap: c.Adopt, TakeOver: c.TakeOver},
	}
	if !c.NoCluster && !c.NoConfigMap {
		options.ConfigMap = &c.ConfigMap
	}
	if options.IssuerCAs, err = s.issuerCAsFor(iss, sources.Cluster); err != nil {
		return nil, err
	}
	if c.Bucket != "" || c.Listen != "" {
		if err := s.addHosting(&options); err != nil {
			return nil, err
		}
	}
	return reconcile.New(options), nil
}

func (s *Setup) addHosting(options *reconcile.Options) error {
	c := s.config
	state := s.state(options.Sources.Cluster)
	if (c.Bucket != "" || state.Bucket != "") && s.aws.Region() == "" {
		return errors.New("a bucket needs its region; pass --region")
	}
	if c.Bucket != "" && c.IssuerURL == "" && !s.aws.S3IsAWS() {
		return errors.New("S3 calls go to an endpoint of your own, so the bucket's name at AWS may be a stranger's; pass its public address as --issuer-url")
	}
	if err := s.checkNotShared(state); err != nil {
		return err
	}
	var err error
	if options.Ledger, err = s.ledger(state, options.Sources.Cluster); err != nil {
		return err
	}
	if c.Bucket != "" {
		bucket := s.bucket(options.Issuer)
		if state.Bucket == c.Bucket {
			bucket.SourceKey = ledgerKey(state)
		}
		options.Host = &reconcile.Bucket{
			Bucket: bucket, OnAWS: s.aws.S3IsAWS(), JWKS: s.document(bucket, bucket.JWKSKey()), Discovery: s.document(bucket, bucket.DiscoveryKey()),
			Open: c.PublicBy == config.ByPolicy, AllowPublicPolicy: c.AllowPublicPolicy,
		}
		return nil
	}
	options.Host, err = s.server(options.Issuer, state, options.Sources.Cluster)
	return err
}

func (s *Setup) bucket(iss issuer.Issuer) s3.Bucket {
	return s3.Bucket{
		Client: s.aws.S3(), Name: s.config.Bucket, Prefix: s.config.Prefix,
		Partition: account.Partition(s.aws.Region()), Issuer: iss,
	}
}

func (s *Setup) document(bucket s3.Bucket, key string) store.Object {
	return store.Object{
		Client: bucket.Client, Bucket: bucket.Name, Key: key,
		ContentType: issuer.ContentType, CacheControl: issuer.CacheControl, Encryption: s.encryption(bucket.Name),
	}
}

// encryption overrides a default of KMS, under which no anonymous read succeeds.
// The ledger beside the documents gets the same, and so needs no KMS permission.
func (s *Setup) encryption(bucket string) types.ServerSideEncryption {
	if bucket == s.config.Bucket && s.config.PublicBy == config.ByPolicy {
		return types.ServerSideEncryptionAes256
	}
	return ""
}

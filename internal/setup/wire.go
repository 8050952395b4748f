package setup

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/source/apiserver"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/trust/configmap"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/external"
	"github.com/irsad/irsad/publisher/https"
	"github.com/irsad/irsad/publisher/s3"
)

// Parts are one issuer's Reconciler, with those of its parts that a daemon also uses directly.
type Parts struct {
	*reconcile.Reconciler
	// APIServers is nil without a cluster.
	APIServers *apiserver.Source
	// HTTPS is nil unless the documents are served with --listen.
	HTTPS *https.Publisher
}

// Cluster returns nil without a cluster.
func (p *Parts) Cluster() *client.Client { return clientOf(p.APIServers) }

// Memory is what a process keeps about one issuer while its Parts are made anew, as at a reload. The zero value is ready.
type Memory struct {
	reconcile.Memory
	bucket s3.Memory
	// handler goes on answering with the same keys until the new Parts have read the ledger.
	handler atomic.Pointer[https.Handler]
}

// KeepHandler is for Parts that begin to serve. Those of a reload that is refused must leave nothing behind.
func (m *Memory) KeepHandler(handler *https.Handler) { m.handler.Store(handler) }

// wire turns the settings into the parts of one issuer. It makes no call, except to ask an API server for its CA.
func (s *Setup) wire(mode mode, memory *Memory) (*Parts, error) {
	iss, err := s.configuredIssuer()
	if err != nil {
		return nil, err
	}
	if err := s.applyDistro(); err != nil {
		return nil, err
	}
	servers, err := s.apiServers(!s.config.NoCluster, mode)
	if err != nil {
		return nil, err
	}
	cluster := clientOf(servers)
	options, err := s.passOptions(iss, cluster)
	if err != nil {
		return nil, err
	}
	options.Sources = s.sources(servers)
	options.Memory = &memory.Memory
	if err := s.addHosting(&options, cluster, mode, memory); err != nil {
		return nil, err
	}

	parts := &Parts{APIServers: servers}
	parts.HTTPS, _ = options.Publisher.(*https.Publisher)
	if parts.HTTPS != nil && mode.serves {
		parts.HTTPS.Handler = cmp.Or(memory.handler.Load(), https.NewHandler(iss))
		options.Server = parts.HTTPS.Handler
	}
	parts.Reconciler = reconcile.New(options)
	return parts, nil
}

// passOptions returns all that does not depend on the way of hosting. cluster may be nil.
func (s *Setup) passOptions(iss issuer.Issuer, cluster *client.Client) (reconcile.Options, error) {
	c := s.config
	options := reconcile.Options{
		Location:  publisher.Location{Issuer: iss, IsUnnamed: s.config.IsNamedByCloudFront()},
		Web:       readback.Client{Internet: readback.RealInternet{}, Trust: issuer.Trust{Thumbprints: c.Thumbprints.List}},
		Retention: ledger.Retention(c.KeyRetention), IsRetentionChosen: c.IsChosen("key-retention"),
		Audiences: c.Audiences, AreAudiencesChosen: c.IsChosen("audience"),
		Consent: reconcile.Consent{
			AdoptDocuments: c.Adopt, AdoptConfigMap: c.Adopt, UnlistedKeys: reconcile.UnlistedKeys(c.UnlistedKeys),
			TakeOver: c.TakeOver, ShortenRetention: c.ShortenRetention,
		},
	}
	var err error
	if s.member != nil {
		options.Member = &s.member.Pass
		options.Web.FollowedCAs, err = s.issuerCAs()
	} else {
		options.Web.FollowedCAs, err = s.issuerCAsFor(iss, cluster)
	}
	if err != nil {
		return options, err
	}
	if cluster != nil && !c.NoConfigMap {
		options.ConfigMap = configmap.ConfigMap{Cluster: cluster, Name: c.ConfigMap}
	}
	registrar, err := s.registrar(cluster != nil)
	if err != nil {
		return options, err
	}
	options.Registrar = registrar
	if c.Adopt {
		options.Consent.AdoptProviders = registrar.Steps()
	}
	return options, nil
}

// addHosting sets the Publisher and where the state is kept. cluster may be nil.
func (s *Setup) addHosting(options *reconcile.Options, cluster *client.Client, mode mode, memory *Memory) (err error) {
	iss := options.Location.Issuer
	if s.config.Hosts() {
		err = s.addOwnHosting(options, cluster, mode, memory)
	} else {
		options.Publisher = external.Publisher{}
		options.Storage, options.LedgerInSecret = s.storageForExternal(iss, cluster)
	}
	inspector := s3.Inspector{Memory: &memory.bucket}
	inspector.Host, _ = options.Publisher.(*s3.Publisher)
	if object, isInS3 := options.Storage.Ledger.(s3store.Object); isInS3 {
		inspector.Ledger = &object
	}
	if inspector.Host != nil || inspector.Ledger != nil {
		options.Inspector = inspector
	}
	return err
}

func (s *Setup) addOwnHosting(options *reconcile.Options, cluster *client.Client, mode mode, memory *Memory) (err error) {
	iss := options.Location.Issuer
	if s.fleet != nil {
		cluster = s.fleet.management // A fleet's state is in the management cluster.
	}
	place := s.stateLocation(cluster)
	if (s.config.Bucket != "" || place.Bucket != "") && s.aws.Region() == "" {
		return errors.New("a bucket needs its region; pass --region")
	}
	if err := s.checkNotShared(place); err != nil {
		return err
	}
	options.Storage, err = s.storage(place, cluster)
	if err != nil {
		return err
	}
	spareDir := s.spareDir(iss, options.Storage.Ledger, place, cluster, mode)
	options.Storage.Spare = spareIn(spareDir, mode)
	options.Publisher, err = s.publisher(iss, place, cluster, spareDir, memory)
	return err
}

// publisher chooses the way of hosting. A new way is one more case here.
func (s *Setup) publisher(iss issuer.Issuer, place config.State, cluster *client.Client, spareDir string, memory *Memory) (
	publisher.Publisher, error,
) {
	switch {
	case s.config.Bucket != "":
		return s.bucket(iss, place, &memory.bucket), s.checkBucket(iss)
	case s.config.WebRoot != "":
		return s.folder(place, spareDir)
	}
	return s.server(iss, place, cluster, spareDir)
}

// Package setup turns a Config into the parts that commands use. It reads local files, and leaves
// network calls to those parts, but for the few that find out what the settings leave open.
package setup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/issuer"
)

// A Setup is a Config together with the AWS SDK's settings, which complete it.
type Setup struct {
	// Say is told what was chosen for the user.
	Say func(string)

	config config.Config
	// store is for S3. It is aws, unless another store has credentials of its own.
	aws, store *session.Session
	foundNode  bool
	// node has the files that --distro chose.
	node distro.Layout
	// tracedID is that of the distribution behind which the bucket was found.
	tracedID string
	assigned func() (string, error)

	// fleet is nil outside one, and member unless these are the settings of one Cluster in it.
	fleet  *shared
	member *Member
}

// New reads the AWS SDK's settings.
func New(ctx context.Context, c config.Config, say func(string)) (*Setup, error) {
	options := session.Options{Profile: c.AWSProfile, Region: c.Region, AccountID: c.AccountID, S3Endpoint: c.S3Endpoint, S3VirtualHosts: c.S3VirtualHosts}
	awsSession, err := session.NewSession(ctx, options)
	s := &Setup{Say: say, config: c, aws: awsSession, store: awsSession}
	s.assigned = sync.OnceValues(func() (string, error) { return s.assignedURL(ctx) })
	if options.Profile = c.S3Profile; err == nil && c.S3Profile != "" {
		s.store, err = session.NewSession(ctx, options)
	}
	return s, err
}

// Config returns the settings, with whatever --distro has added so far.
func (s *Setup) Config() config.Config { return s.config }

var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// Issuer returns the one value from which documents, provider and policies derive.
// It makes a call only where CloudFront names the issuer.
func (s *Setup) Issuer() (issuer.Issuer, error) {
	iss, err := s.configuredIssuer()
	if err != nil || !s.isNamedByCloudFront() {
		return iss, err
	}
	url, err := s.assigned()
	if err != nil {
		return iss, err
	}
	return issuer.New(url, iss.JWKSPath())
}

// configuredIssuer has a stand-in for a host that CloudFront assigns.
func (s *Setup) configuredIssuer() (issuer.Issuer, error) {
	if s.isWholeFleet() {
		return issuer.Issuer{}, errNoMember
	}
	return s.issuerOfSettings()
}

// issuerOfSettings is, for a whole fleet, the one above all members'.
func (s *Setup) issuerOfSettings() (issuer.Issuer, error) {
	c := s.config
	url, setting := c.IssuerURL, "--issuer-url"
	switch {
	case c.TLSCert != "" && c.Listen == "":
		return issuer.Issuer{}, errors.New("--tls-cert is for serving; add --listen, or trust another host's CA with --issuer-ca")
	case url != "":
	case c.Bucket == "":
		return issuer.Issuer{}, errors.New("no issuer is set; pass --config FILE, --bucket NAME to publish to S3, --listen ADDRESS with --issuer-url URL to serve, or --issuer-url URL alone for one that is hosted already")
	case s.aws.Region() == "":
		return issuer.Issuer{}, errors.New("--bucket needs a region, which becomes part of the issuer URL; pass --region")
	case !awsRegion.MatchString(s.aws.Region()):
		return issuer.Issuer{}, fmt.Errorf("the region %q is not the code of one of AWS's, such as eu-west-1; pass --region", s.aws.Region())
	case c.CloudFront:
		url, setting = "https://"+path.Join(reconcile.UnassignedHost, c.Prefix), "--prefix"
	default:
		url, setting = "https://"+path.Join(session.BucketHost(c.Bucket, s.aws.Region()), c.Prefix), "--bucket"
	}

	iss, err := issuer.New(url, strings.TrimPrefix(c.JWKSPath, "/"))
	if err != nil {
		if issuer.CheckPath(strings.TrimPrefix(c.JWKSPath, "/")) != nil {
			setting = "--jwks-path"
		}
		return iss, fmt.Errorf("%s: %w", setting, err)
	}
	if iss.JWKSPath() == ledgerObject {
		return iss, errors.New("--jwks-path is the ledger's path, which must stay private; use another, such as keys.json")
	}
	if err := iss.CheckPublic(); err != nil && (!c.NoIAM || len(c.AccountRoles) > 0) {
		return iss, fmt.Errorf("%s: %w, or pass --no-iam if the issuer is not for AWS", setting, err)
	}
	return iss, nil
}

// A mode is how a command waits for the cluster.
type mode struct {
	timeout, probeTimeout time.Duration
	// patient allows a kubeconfig that is not written yet.
	patient  bool
	isDaemon bool
}

var (
	// A person may need time to sign in through a kubeconfig's plugin.
	attended = mode{timeout: time.Minute, probeTimeout: 3 * time.Second}
	// A daemon, or an apply that waits, has key files waiting, and will ask again.
	unattended = mode{timeout: 5 * time.Second, probeTimeout: 1500 * time.Millisecond, patient: true}
)

func (s *Setup) sources(useCluster bool, mode mode) (*reconcile.Sources, error) {
	c := s.config
	if s.isWholeFleet() {
		return nil, errNoMember
	}
	if s.member != nil {
		return s.member.sources(), nil
	}
	var cluster *client.Client
	if useCluster {
		var err error
		options := c.ClusterOptions(mode.timeout)
		options.Replicas, options.ProbeTimeout, options.Patient = c.APIServers, mode.probeTimeout, mode.patient || s.foundNode
		options.Otherwise = ", or work without a cluster: --key FILE --no-cluster"
		cluster, err = client.Connect(options)
		if err != nil {
			return nil, err
		}
	}
	sources := reconcile.NewSources(c.ClusterName, cluster, c.KeyFiles)
	sources.NodeFile, sources.IsNodesCluster = s.node.KeyFile, s.node.Kubeconfig != "" && s.node.Kubeconfig == c.Kubeconfig && c.Context == ""
	return sources, nil
}

// AWS returns the session.
func (s *Setup) AWS() *session.Session { return s.aws }

// Cluster returns a client for a person's command, or nil with --no-cluster.
func (s *Setup) Cluster() (*client.Client, error) {
	sources, err := s.sources(!s.config.NoCluster, attended)
	if err != nil {
		return nil, err
	}
	return sources.Cluster, nil
}

// namesCluster reports whether the settings choose one, rather than leave it to kubectl's current context.
func (s *Setup) namesCluster() bool {
	return s.config.Kubeconfig != "" || s.config.Context != "" || s.config.Server != ""
}

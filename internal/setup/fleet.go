package setup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/bounded"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/filestore"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/store/secretstore"
	"github.com/irsad/irsad/internal/trust/awsiam"
	"github.com/irsad/irsad/publisher/https"
)

// anyMember matches every member's NAMESPACE/NAME in a policy.
const anyMember = "*/*"

// fleetShared holds what all members of a fleet have in common.
type fleetShared struct {
	management *client.Client
	aws        *session.Session
	state      config.State
	// prefixPattern matches the prefix of every member.
	prefixPattern string
	accounts      []awsiam.Account
	// server is nil unless the fleet is served with --listen.
	server *https.Publisher
}

var errNoMember = errors.New("with --fleet, this command works on one cluster; name it with --member NAMESPACE/NAME")

func (s *Setup) isWholeFleet() bool { return s.config.Fleet.Enabled && s.member == nil }

// ForFleet checks the settings that all members share, and returns a client of the management cluster. It makes no call.
func (s *Setup) ForFleet() (*client.Client, error) {
	options := s.config.ClusterOptions(bounded.CallTimeout)
	options.MaxCalls = 32
	management, err := client.Connect(options)
	if err != nil {
		return nil, err
	}
	shared := &fleetShared{
		management:    management,
		aws:           s.aws,
		state:         s.stateLocation(management),
		prefixPattern: path.Join(s.config.Prefix, anyMember),
	}
	s.fleet = shared
	if shared.state.Bucket != "" && s.s3Session.Region() == "" {
		return nil, errors.New("a bucket needs its region; pass --region")
	}
	if _, err := s.issuerCAs(); err != nil {
		return nil, err
	}
	shared.accounts, err = s.furtherAccounts()
	if err != nil {
		return nil, err
	}
	if s.config.Fleet.ClusterBuckets {
		return management, nil // Each member has a bucket of its own, so there is no shared host to check.
	}
	iss, err := s.baseIssuer()
	if err != nil {
		return nil, err
	}
	host, err := s.publisher(iss, shared.state, management, "", &Memory{})
	if err != nil {
		return nil, err
	}
	shared.server, _ = host.(*https.Publisher)
	return management, nil
}

// FleetServer returns the server whose certificate all members share, and whose issuer URL is the base of theirs.
// It returns nil unless the fleet is served with --listen. Call it after ForFleet.
func (s *Setup) FleetServer() (*https.Publisher, error) {
	server := s.fleet.server
	if server == nil {
		return nil, nil
	}
	server.Handler = https.NewHandler(server.Issuer)
	return server, s.loadCertificateFiles(server)
}

// StateNamespace returns the namespace of the Secrets that hold the fleet's ledgers, or "" if they are not in Secrets.
func (s *Setup) StateNamespace() string { return s.fleet.state.Secret.Namespace }

// fleetBlob returns one file of the fleet's state. In Kubernetes each file has a Secret of its own, named after a hash of name.
func (s *Setup) fleetBlob(name string) (store.Blob, error) {
	place := s.fleet.state
	if place.Secret.Name != "" {
		sum := sha256.Sum256([]byte(name))
		place.Secret.Name += fmt.Sprintf("-%x", sum[:12])
	}
	return s.blob(place, name, s.fleet.management)
}

func memberLedgerFile(name kube.ObjectName) string { return path.Join(name.String(), ledgerFile) }

// MemberLedger returns the store of one member's ledger.
func (s *Setup) MemberLedger(name kube.ObjectName) (store.Blob, error) {
	return s.fleetBlob(memberLedgerFile(name))
}

// Roster returns the store of a namespace's list of issuers.
// No Cluster can have its name, and the wildcard in the bucket policy does not match it.
func (s *Setup) Roster(namespace string) (store.Blob, error) {
	return s.fleetBlob(namespace + rosterSuffix)
}

const rosterSuffix = ".roster"

// RosterNamespaces returns the namespaces that have a roster, in order. It calls the store.
func (s *Setup) RosterNamespaces(ctx context.Context) (namespaces []string, err error) {
	var files []string
	switch place := s.fleet.state; {
	case place.Bucket != "":
		files, err = s3store.List(ctx, s.s3Session.S3(), place.Bucket, stateKey(place, "")+"/")
	case place.Secret.Name != "":
		files, err = secretstore.ListKeys(ctx, s.fleet.management, place.Secret.Namespace, place.Secret.Name+"-")
	default:
		var dir string
		if dir, err = s.stateDir(); err == nil {
			files, err = filestore.List(dir)
		}
	}
	for _, file := range files {
		if namespace, isRoster := strings.CutSuffix(file, rosterSuffix); isRoster {
			namespaces = append(namespaces, namespace)
		}
	}
	return lists.SortedUnion(namespaces), err
}

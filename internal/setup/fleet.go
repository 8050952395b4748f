package setup

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"path"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/trust/awsiam"
	"github.com/irsad/irsad/publisher/https"
)

// anyMember stands for NAMESPACE/NAME in a policy.
const anyMember = "*/*"

// shared is what all members of a fleet have in common.
type shared struct {
	management *client.Client
	aws        *session.Session
	state      config.State
	// prefixPattern matches the prefix of every member.
	prefixPattern string
	cas      []*x509.Certificate
	accounts []awsiam.Account
	server   *https.Publisher
}

var errNoMember = errors.New("in a fleet, this command is about one cluster; name it with --member NAMESPACE/NAME")

func (s *Setup) isWholeFleet() bool { return s.config.Fleet.Enabled && s.member == nil }

// ForFleet checks what all members share, and returns the management cluster. It makes no call.
func (s *Setup) ForFleet() (management *client.Client, err error) {
	options := s.config.ClusterOptions(2 * unattended.timeout)
	options.MaxCalls = 32
	if management, err = client.Connect(options); err != nil {
		return nil, err
	}
	f := &shared{management: management, aws: s.aws, state: s.statePlace(management), prefixPattern: path.Join(s.config.Prefix, anyMember)}
	if s.fleet = f; f.state.Bucket != "" && s.store.Region() == "" {
		return nil, errors.New("a bucket needs its region; pass --region")
	}
	if f.cas, err = s.issuerCAs(); err != nil {
		return nil, err
	}
	if f.accounts, err = s.furtherAccounts(); err != nil || s.config.Fleet.ClusterBuckets {
		return management, err
	}
	iss, err := s.issuerOfSettings()
	if err != nil {
		return nil, err
	}
	host, err := s.publisher(iss, f.state, management, "", &Memory{})
	f.server, _ = host.(*https.Publisher)
	return management, err
}

// FleetServer readies the server that has the certificate of all members, and the issuer above theirs.
// It returns nil unless the fleet is served. Call it after ForFleet.
func (s *Setup) FleetServer() (*https.Publisher, error) {
	server := s.fleet.server
	if server == nil {
		return nil, nil
	}
	server.Handler = https.NewHandler(server.Issuer)
	return server, s.loadCertificateFiles(server)
}

// StateNamespace returns the one that holds the fleet's ledgers, or "".
func (s *Setup) StateNamespace() string { return s.fleet.state.Secret.Namespace }

// fleetBlob is under a name that no Cluster can have, and that the bucket's wildcard does not match.
func (s *Setup) fleetBlob(name string) (store.Blob, error) {
	state := s.fleet.state
	if state.Secret.Name != "" {
		sum := sha256.Sum256([]byte(name))
		state.Secret.Name += fmt.Sprintf("-%x", sum[:12])
	}
	return s.blob(state, name, s.fleet.management)
}

func memberLedgerFile(name kube.ObjectName) string { return path.Join(name.String(), ledgerFile) }

// MemberLedger returns where one member's is.
func (s *Setup) MemberLedger(name kube.ObjectName) (store.Blob, error) {
	return s.fleetBlob(memberLedgerFile(name))
}

// Roster returns where a namespace's list of issuers is.
func (s *Setup) Roster(namespace string) (store.Blob, error) {
	return s.fleetBlob(namespace + ".roster")
}

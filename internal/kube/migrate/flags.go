package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
)

const (
	awsAudience   = "sts.amazonaws.com"
	kubeadmIssuer = "https://kubernetes.default.svc.cluster.local"
	shortIssuer   = "https://kubernetes.default.svc"
)

// defaultIssuers are the issuers that installers set. A server may accept one of them even though no fresh token shows it.
var defaultIssuers = []string{kubeadmIssuer, shortIssuer, "kubernetes.default.svc", "rke", "k3s", "api"}

// installerAudiences are the audiences that an installer sets, and that its own components ask for.
var installerAudiences = map[distro.Name][]string{
	distro.K3s:  {kubeadmIssuer, "k3s"},
	distro.RKE2: {kubeadmIssuer, "rke2"},
	distro.RKE1: {"unknown"},
	distro.K0s:  {shortIssuer, "system:konnectivity-server"},
	distro.KOps: {"kubernetes.svc.default"},
}

// Flags are the values of the API server's --service-account-issuer and --api-audiences. A migration never changes the key files.
type Flags struct {
	// Issuers lists every issuer that the server accepts. It signs with the first.
	Issuers []string `json:"issuers"`
	// Audiences is empty to leave the installer's default.
	Audiences []string `json:"audiences,omitempty"`
}

// safeValue matches text with no special meaning to a shell, to Ansible, to the kubelet's $(...) or in a comma-separated list.
var safeValue = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@%+=\[\]-]*$`)

// validate keeps text from the cluster's tokens from becoming code in the configuration that the user pastes.
func (f Flags) validate() error {
	for _, value := range slices.Concat(f.Issuers, f.Audiences) {
		if !safeValue.MatchString(value) {
			return fmt.Errorf("the issuer or audience %.300q must stay accepted, but has characters that an installer might interpret; "+
				"check --old-issuer, or do the two rolling restarts by hand", value)
		}
	}
	return nil
}

func (f Flags) audienceList() string { return strings.Join(f.Audiences, ",") }

// args returns each flag as NAME=VALUE, without its leading dashes.
func (f Flags) args() (args []string) {
	for _, issuer := range f.Issuers {
		args = append(args, "service-account-issuer="+issuer)
	}
	if len(f.Audiences) > 0 {
		args = append(args, "api-audiences="+f.audienceList())
	}
	return args
}

// oldIssuers returns every issuer but the new one that must stay accepted. Those that a server signs with come first.
func (e evidence) oldIssuers() []string {
	var signing, accepted []string
	for _, server := range e.answered() {
		signing = append(signing, server.token.Issuer)
		accepted = append(accepted, server.acceptedIssuers...)
	}
	return lists.Without(lists.Union(signing, e.OldIssuers, accepted), e.Issuer)
}

func (e evidence) awsAudiences() []string { return lists.Union([]string{awsAudience}, e.AWSAudiences) }

// wantedAudiences returns the value for --api-audiences: the audiences of all servers, except those that are meant for AWS.
// With one of those, a token that a pod sends to AWS could also log in to the cluster.
func (e evidence) wantedAudiences() []string {
	var current []string
	for _, server := range e.answered() {
		current = lists.Union(current, server.token.Audiences)
	}
	if slices.Contains(current, e.Issuer) {
		// If the flag is unset, the audiences follow the issuers. An old issuer that was replaced was then lost as an audience too.
		current = lists.Union(current, e.OldIssuers)
	}
	wanted := lists.Without(current, e.awsAudiences()...)
	if len(wanted) == len(current) {
		return current
	}

	// Whoever set the flag for AWS may have overwritten the installer's value, so that is put back.
	wanted = lists.Union(wanted, installerAudiences[e.Installer])
	if len(wanted) == 0 {
		wanted = lists.Union(e.oldIssuers(), []string{e.Issuer})[:1]
	}
	for _, server := range e.answered() {
		// The pods' own tokens from such a server have no other audience, so AWS's has to stay for one more roll.
		if e.hasOnlyAWSAudiences(server) {
			wanted = lists.Union(wanted, server.token.Audiences)
		}
	}
	return wanted
}

func (e evidence) hasOnlyAWSAudiences(server serverState) bool {
	return containsAll(e.awsAudiences(), server.token.Audiences)
}

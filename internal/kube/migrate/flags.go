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

// usualIssuers are the installers' own, which a server may accept though no token shows them.
var usualIssuers = []string{kubeadmIssuer, shortIssuer, "kubernetes.default.svc", "rke", "k3s", "api"}

// ownAudiences are those that an installer sets, and that its components ask for.
var ownAudiences = map[distro.Name][]string{
	distro.K3s:  {kubeadmIssuer, "k3s"},
	distro.RKE2: {kubeadmIssuer, "rke2"},
	distro.RKE1: {"unknown"},
	distro.K0s:  {shortIssuer, "system:konnectivity-server"},
	distro.KOps: {"kubernetes.svc.default"},
}

// Flags are the API server's settings. The key files are never among them.
type Flags struct {
	// Issuers are all accepted, and the first signs.
	Issuers []string `json:"issuers"`
	// Audiences is empty to leave the installer's default.
	Audiences []string `json:"audiences,omitempty"`
}

// literal has nothing that a shell, Ansible, the kubelet's $(...) or a list of audiences would read.
var literal = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@%+=\[\]-]*$`)

func (f Flags) check() error {
	for _, value := range slices.Concat(f.Issuers, f.Audiences) {
		if !literal.MatchString(value) {
			return fmt.Errorf("the issuer or audience %.300q must stay accepted, but has characters that an installer might interpret; check --old-issuer, or make the two rolls by hand", value)
		}
	}
	return nil
}

func (f Flags) audienceList() string { return strings.Join(f.Audiences, ",") }

// args returns each flag without its dashes.
func (f Flags) args() (args []string) {
	for _, issuer := range f.Issuers {
		args = append(args, "service-account-issuer="+issuer)
	}
	if len(f.Audiences) > 0 {
		args = append(args, "api-audiences="+f.audienceList())
	}
	return args
}

// oldIssuers returns all that must stay accepted, with one that signs first.
func (e evidence) oldIssuers() []string {
	var signing, accepted []string
	for _, s := range e.answered() {
		signing, accepted = append(signing, s.Fresh.Issuer), append(accepted, s.Accepts...)
	}
	return lists.Without(lists.Union(signing, e.OldIssuers, accepted), e.Issuer)
}

func (e evidence) awsAudiences() []string { return lists.Union([]string{awsAudience}, e.AWSAudiences) }

// audiences returns those of all servers, but for AWS's. One of those stays for as long as
// a server has no other, since it is then the only audience of the pods' own tokens.
func (e evidence) audiences() []string {
	var all []string
	for _, s := range e.answered() {
		all = lists.Union(all, s.Fresh.Audiences)
	}
	if slices.Contains(all, e.Issuer) { // unset, the audiences follow the issuers, and so were replaced with them
		all = lists.Union(all, e.OldIssuers)
	}
	kept := lists.Without(all, e.awsAudiences()...)
	if len(kept) == len(all) {
		return all
	}
	if kept = lists.Union(kept, ownAudiences[e.Installer]); len(kept) == 0 {
		kept = lists.Union(e.oldIssuers(), []string{e.Issuer})[:1]
	}
	for _, s := range e.answered() {
		if e.hasOnlyAWSAudiences(s) {
			kept = lists.Union(kept, s.Fresh.Audiences)
		}
	}
	return kept
}

func (e evidence) hasOnlyAWSAudiences(s serverState) bool {
	return len(lists.Without(s.Fresh.Audiences, e.awsAudiences()...)) == 0
}

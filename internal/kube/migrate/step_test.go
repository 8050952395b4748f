package migrate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

const (
	old  = "https://api.corp.example"
	ours = "https://id.example.org/blue"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type signer struct {
	public keys.Set
	jose.Signer
}

func newSigner() signer {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := must(keys.Parse(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(private.Public()))})))
	key := jose.JSONWebKey{Key: private, KeyID: public.Keys()[0].ID()}
	return signer{public, must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))}
}

var clusterKey, oddKey = newSigner(), newSigner()

// server takes its issuers and audiences with spaces between them.
func (s signer) server(issuers, audiences string) serverState {
	claims := jwt.Claims{Issuer: strings.Fields(issuers)[0], Audience: strings.Fields(audiences)}
	return serverState{Fresh: must(token.Parse(must(jwt.Signed(s).Claims(claims).Serialize()))), Accepts: strings.Fields(issuers), Keys: s.public}
}

func look(servers ...serverState) evidence {
	for i := range servers {
		servers[i].Server = fmt.Sprint("s", i+1)
	}
	return evidence{Options: Options{Issuer: ours, Installer: distro.Other}, Servers: servers, Published: clusterKey.public}
}

func (e evidence) but(change func(*evidence)) evidence {
	change(&e)
	return e
}

var (
	untouched = clusterKey.server(old, old)
	accepting = clusterKey.server(old+" "+ours, old)
	signing   = clusterKey.server(ours+" "+old, old)
	replaced  = clusterKey.server(ours, ours)
	down      = serverState{Err: errors.New("refused")}
)

func summary(g Guide) string {
	issuers := func(c *Change) string {
		if c == nil {
			return "-"
		}
		return strings.NewReplacer(old, "old", ours, "new").Replace(strings.Join(c.Issuers, ","))
	}
	return fmt.Sprintf("%s %s back %s, %d pending, %d unsafe", g.Step, issuers(g.Change), issuers(g.WayBack), len(g.Pending), len(g.Unsafe))
}

func TestTheNextStep(t *testing.T) {
	unfetched := func(e *evidence) { e.FetchErr = errors.New("403") }
	sampled := func(e *evidence) { e.Sampled = "a proxy" }
	stalePod := func(e *evidence) { e.Pods = []client.ServerPod{{Name: "p", Issuers: []string{old}}} }
	for name, c := range map[string]struct {
		evidence
		want string
	}{
		"at the start":            {look(untouched, untouched), "accept old,new back old, 2 pending, 0 unsafe"},
		"in the first roll":       {look(accepting, untouched), "accept old,new back old, 1 pending, 0 unsafe"},
		"after it":                {look(accepting, accepting), "sign new,old back old,new, 2 pending, 0 unsafe"},
		"with default audiences":  {look(clusterKey.server(old+" "+ours, old+" "+ours), accepting), "sign new,old back old,new, 2 pending, 0 unsafe"},
		"a server is down":        {look(accepting, down), "accept old,new back old, 1 pending, 0 unsafe"},
		"only samples":            {look(accepting).but(sampled), "accept old,new back old, 1 pending, 0 unsafe"},
		"the user's word":         {look(accepting).but(sampled).but(func(e *evidence) { e.AssumeRolled = true }), "sign new,old back old,new, 1 pending, 0 unsafe"},
		"a pod belies the user":   {look(accepting).but(stalePod).but(func(e *evidence) { e.AssumeRolled = true }), "accept old,new back old, 1 pending, 0 unsafe"},
		"a node has no server":    {look(accepting).but(func(e *evidence) { e.ControlPlaneNodes = 2 }), "accept old,new back old, 1 pending, 0 unsafe"},
		"a pod lags":              {look(accepting).but(stalePod), "accept old,new back old, 1 pending, 0 unsafe"},
		"nothing is public":       {look(accepting).but(unfetched), "publish - back -, 1 pending, 0 unsafe"},
		"another key is public":   {look(accepting).but(func(e *evidence) { e.Published = oddKey.public }), "publish - back -, 1 pending, 0 unsafe"},
		"in the second roll":      {look(signing, down, accepting), "sign new,old back old,new, 2 pending, 0 unsafe"},
		"the last is down":        {look(signing, down), "sign new,old back old,new, 1 pending, 0 unsafe"},
		"a pod signs the old":     {look(signing).but(stalePod), "sign new,old back old,new, 1 pending, 0 unsafe"},
		"at the end":              {look(signing, signing), "done - back old,new, 0 pending, 0 unsafe"},
		"born with the issuer":    {look(replaced), "done - back -, 0 pending, 0 unsafe"},
		"born by the usual guide": {look(clusterKey.server(ours, awsAudience)), "sign new back -, 1 pending, 0 unsafe"},
		"the documents vanished":  {look(signing, accepting).but(unfetched), "publish - back old,new, 1 pending, 0 unsafe"},
		"one ran ahead":           {look(signing, untouched, untouched).but(unfetched), "accept old,new back -, 2 pending, 1 unsafe"},
		"one was replaced":        {look(replaced, untouched), "accept old,new back -, 2 pending, 4 unsafe"},
		"all were replaced":       {look(replaced).but(func(e *evidence) { e.OldIssuers = []string{old} }), "sign new,old back -, 1 pending, 1 unsafe"},
		"one has another key":     {look(accepting, oddKey.server(old+" "+ours, old)), "mend-keys - back -, 0 pending, 2 unsafe"},
		"a third issuer":          {look(clusterKey.server(old+" api", old)), "accept old,api,new back old,api, 1 pending, 0 unsafe"},
		"OpenShift":               {look(untouched).but(func(e *evidence) { e.Installer = distro.OpenShift }), "sign new,old back old,new, 1 pending, 0 unsafe"},
		"OpenShift, unpublished":  {look(untouched).but(unfetched).but(func(e *evidence) { e.Installer = distro.OpenShift }), "publish - back -, 1 pending, 0 unsafe"},
	} {
		if g, err := c.guide(distro.Signs{}, ""); err != nil || summary(g) != c.want || (g.Err() == nil) != strings.HasSuffix(c.want, " 0 unsafe") {
			t.Errorf("%s: got %s, %v, %v; want %s", name, summary(g), g.Err(), err, c.want)
		}
	}
}

func TestAudiences(t *testing.T) {
	for _, c := range []struct {
		installer           distro.Name
		live, want, warning string
	}{
		{distro.K3s, "a k3s", "a k3s", ""},
		{distro.Kubeadm, "a sts.amazonaws.com", "a", "take it out"},
		{distro.Kubeadm, "sts.amazonaws.com", old + " sts.amazonaws.com", "stays for this roll"},
		{distro.RKE2, "sts.amazonaws.com", kubeadmIssuer + " rke2 sts.amazonaws.com", "lost the installer's own, " + kubeadmIssuer + " and rke2"},
	} {
		e := look(clusterKey.server(old, c.live)).but(func(e *evidence) { e.Installer = c.installer })
		g := must(e.guide(distro.Signs{}, ""))
		warnings := strings.Join(g.Warnings, "\n")
		if !slices.Equal(g.Change.Audiences, strings.Fields(c.want)) || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s with %s: got %q, and the warnings %q", c.installer, c.live, g.Change.Audiences, warnings)
		}
	}
}

func TestARestoredIssuerGetsItsAudienceBack(t *testing.T) {
	named := func(e *evidence) { e.OldIssuers = []string{old} }
	for _, server := range []serverState{replaced, clusterKey.server(ours+" "+old, ours)} {
		if g := must(look(server).but(named).guide(distro.Signs{}, "")); g.Step == Done || !slices.Contains(g.Change.Audiences, old) {
			t.Errorf("got %+v", g)
		}
	}
}

func TestWhatCannotBeMigrated(t *testing.T) {
	for says, c := range map[string]struct {
		evidence
		version string
	}{
		"1.22 or later":     {look(untouched), "v1.21.14"},
		"cannot be changed": {look(untouched).but(func(e *evidence) { e.Installer = distro.Managed }), "v1.34.3"},
		`"{{lookup}}"`:      {look(clusterKey.server("{{lookup}}", old)), ""},
		`"$(reboot)"`:       {look(clusterKey.server(old, "$(reboot)")), ""},
		"the cluster's own": {look(untouched).but(func(e *evidence) { e.AWSAudiences = []string{old} }), ""},
		`"a,b"`:             {look(clusterKey.server("a,b", "a,b")), ""},
	} {
		if _, err := c.guide(distro.Signs{Version: c.version}, ""); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want an error with %s, got %v", says, err)
		}
	}
}

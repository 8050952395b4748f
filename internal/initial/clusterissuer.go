package initial

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/issuer"
)

// canUseClusterIssuer reports whether the issuer that the cluster has today is public, so that irsad only needs to register it.
// A managed cluster cannot change its issuer, so for such a cluster every other outcome is an error.
func (s Start) canUseClusterIssuer(ctx context.Context, found Result) (bool, error) {
	current := found.SigningIssuer
	wantsAnother := s.Config.Hosts() || s.Config.IssuerURL != "" && s.Config.IssuerURL != current
	if found.Installer != distro.Managed {
		return current != "" && !wantsAnother && s.checkPublic(ctx, current) == nil, nil
	}
	if current == "" {
		return false, errors.New("--distro managed: the provider chooses the issuer, and irsad must see a token to learn it; " +
			"pass --kubeconfig once the cluster runs")
	}
	if err := s.checkPublic(ctx, current); err != nil {
		return false, explainManaged(current, err, s.Config.Audiences[0])
	}
	if wantsAnother {
		return false, fmt.Errorf("this managed cluster's issuer is %s, which cannot be changed, and is public already; "+
			"leave out --bucket, --listen and --issuer-url to register it", current)
	}
	return true, nil
}

var (
	errPrivate = errors.New("is private")
	errSlash   = errors.New("ends in a slash")
)

// checkPublic fetches the issuer's documents as STS would. It sends no request to a host that STS could not reach.
func (s Start) checkPublic(ctx context.Context, url string) error {
	iss, err := issuer.New(strings.TrimSuffix(url, "/"), "keys.json")
	if err != nil || iss.CheckPublic() != nil {
		return errPrivate
	}
	if iss.URL() != url {
		return errSlash
	}
	_, err = s.Fetch(ctx, iss)
	return err
}

// explainManaged says why the issuer of a managed cluster cannot be used, given the error of checkPublic.
func explainManaged(issuerURL string, err error, audience string) error {
	const advice = "Ask the provider for a public issuer. If you do set the API server's flags, name the installer with --distro"
	switch {
	case errors.Is(err, errPrivate):
		return fmt.Errorf("this managed cluster's issuer is %.300q, which STS cannot fetch from and you cannot change. "+
			"No tool can help: STS looks only at the address in the token, never at a copy of the keys. %s", issuerURL, advice)
	case errors.Is(err, errSlash):
		return fmt.Errorf("this managed cluster's issuer ends in a slash, which irsad does not support; if it is public, register it yourself: "+
			"aws iam create-open-id-connect-provider --url %s --client-id-list=%s", shell.Quote(issuerURL), shell.Quote(audience))
	}
	return fmt.Errorf("this managed cluster's issuer is %s, which could not be read as STS would: %w. "+
		"If only this machine's network is in the way, run this elsewhere; if the issuer is private, no tool can help. %s",
		issuerURL, err, advice)
}

package initial

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/shell"
	"github.com/irsad/irsad/issuer"
)

// registersOnly reports whether the cluster's own issuer is all that AWS needs. For
// a managed cluster nothing else could work, so there anything else is an error.
func (s Start) registersOnly(ctx context.Context, found Result) (bool, error) {
	c, own := s.Config, found.SigningIssuer
	wantsAnother := c.Hosts() || c.IssuerURL != "" && c.IssuerURL != own
	if found.Installer != distro.Managed {
		return own != "" && !wantsAnother && s.checkPublic(ctx, own) == nil, nil
	}
	if own == "" {
		return false, errors.New("--distro managed: the provider chooses the issuer, and irsad must see a token to learn it; pass --kubeconfig once the cluster runs")
	}
	if err := s.checkPublic(ctx, own); err != nil {
		return false, explainManaged(own, err, c)
	}
	if wantsAnother {
		return false, fmt.Errorf("this cluster's provider signs as %s, which cannot be changed, and is public already; leave out --bucket, --listen and --issuer-url to register that one", own)
	}
	return true, nil
}

var (
	errPrivate = errors.New("is private")
	errSlash   = errors.New("ends in a slash")
)

// checkPublic asks no host that STS could not reach either.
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

func explainManaged(own string, err error, c config.Config) error {
	const wayOut = "Ask the provider for a public issuer. If you do set the API server's flags, name the installer with --distro"
	switch {
	case errors.Is(err, errPrivate):
		return fmt.Errorf("this managed cluster signs as %.300q, which STS cannot fetch from and you cannot change. No tool can help: STS looks only at the address in the token, never at a copy of the keys. %s", own, wayOut)
	case errors.Is(err, errSlash):
		return fmt.Errorf("this managed cluster's issuer ends in a slash, which irsad does not take; if it is public, register it yourself: aws iam create-open-id-connect-provider --url %s --client-id-list=%s", shell.Quote(own), shell.Quote(c.Audiences[0]))
	}
	return fmt.Errorf("this managed cluster signs as %s, which could not be read as STS would: %w. If only this machine's network is in the way, run this elsewhere; if the issuer is private, no tool can help. %s", own, err, wayOut)
}

package setup

import (
	"errors"

	"github.com/irsad/irsad/internal/kube/apiissuer"
)

// APIServerRecipe returns what makes the API server the issuer, with its new files in pkiDir.
func (s *Setup) APIServerRecipe(pkiDir string) (apiissuer.Recipe, error) {
	switch c := s.config; {
	case c.Bucket != "" || c.Listen != "":
		return apiissuer.Recipe{}, errors.New("--bucket and --listen are other ways to host the issuer; remove them")
	case c.IssuerURL == "":
		return apiissuer.Recipe{}, errors.New("pass the API server's public name as --issuer-url https://HOST")
	}
	return apiissuer.NewRecipe(s.config.IssuerURL, pkiDir)
}

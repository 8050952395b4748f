package setup

import (
	"errors"

	"github.com/irsad/irsad/internal/kube/apiissuer"
)

// APIServerRecipe returns the configuration that makes the API server its own issuer. Its new files go in pkiDir.
func (s *Setup) APIServerRecipe(pkiDir string) (apiissuer.Recipe, error) {
	c := s.config
	switch {
	case c.Bucket != "" || c.Listen != "":
		return apiissuer.Recipe{}, errors.New("--bucket and --listen are other ways to host the issuer; remove them")
	case c.IssuerURL == "":
		return apiissuer.Recipe{}, errors.New("pass the API server's public name as --issuer-url https://HOST")
	}
	return apiissuer.NewRecipe(c.IssuerURL, pkiDir)
}

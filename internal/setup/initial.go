package setup

import (
	"cmp"
	"context"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/initial"
	"github.com/irsad/irsad/issuer"
)

// ForInit returns what writes a first config file to path.
func (s *Setup) ForInit(path, distro string, terminal initial.Terminal) (initial.Start, error) {
	installer, err := s.namedInstaller(distro)
	if err = cmp.Or(err, config.RefuseFileContent("--file", path)); err != nil {
		return initial.Start{}, err
	}
	client, err := s.installedCluster(installer)
	return initial.Start{
		Path: path, Config: s.config, Region: s.aws.Region(), Installer: installer,
		Cluster: client, Account: s.signingAccount(client), Terminal: terminal,
		Fetch: func(ctx context.Context, iss issuer.Issuer) (issuer.Published, error) {
			return s.fetchPublished(ctx, iss, client)
		},
		Issuer: func(ctx context.Context, c config.Config) (issuer.Issuer, error) {
			answered, err := New(ctx, c, s.Say)
			if err != nil {
				return issuer.Issuer{}, err
			}
			return answered.configuredIssuer()
		},
	}, err
}

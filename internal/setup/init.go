package setup

import (
	"context"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/initial"
	"github.com/irsad/irsad/issuer"
)

// ForInit returns what `irsad init` needs to write a first config file to path. distroFlag is the command's own --distro.
func (s *Setup) ForInit(path, distroFlag string, terminal initial.Terminal) (initial.Start, error) {
	installer, err := s.namedInstaller(distroFlag)
	if err != nil {
		return initial.Start{}, err
	}
	if err := config.RefuseFileContent("--file", path); err != nil {
		return initial.Start{}, err
	}
	cluster, err := s.clusterForInstaller(installer)
	if err != nil {
		return initial.Start{}, err
	}
	return initial.Start{
		Path:      path,
		Config:    s.config,
		Region:    s.aws.Region(),
		Installer: installer,
		Cluster:   cluster,
		Account:   s.tokenServiceAccount(cluster),
		Terminal:  terminal,
		AccountID: s.accountIDIn,
		Fetch: func(ctx context.Context, iss issuer.Issuer) (issuer.Published, error) {
			return s.fetchPublished(ctx, iss, cluster)
		},
		Issuer: func(ctx context.Context, answers config.Config) (issuer.Issuer, error) {
			answered, err := New(ctx, answers, s.Notify)
			if err != nil {
				return issuer.Issuer{}, err
			}
			return answered.configuredIssuer()
		},
	}, nil
}

// accountIDIn asks the STS of a region for the caller's account. It returns "" on a failure, as init needs no credentials.
func (s *Setup) accountIDIn(ctx context.Context, region string) string {
	inRegion := s.config
	inRegion.Region = region
	asked, err := New(ctx, inRegion, s.Notify)
	if err != nil {
		return ""
	}
	account, _ := asked.aws.Account(ctx)
	return account.ID
}

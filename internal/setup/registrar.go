package setup

import (
	"fmt"
	"path"
	"slices"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/trust/awsiam"
)

// registrar returns what registers the IAM OIDC provider, in the caller's account and in those of --account-role.
func (s *Setup) registrar(hasCluster bool) (*awsiam.Registrar, error) {
	c := s.config
	registrar := &awsiam.Registrar{
		Credentials:        s.aws,
		IAM:                s.aws.IAM(),
		Assume:             s.assume,
		ObserveOnly:        c.NoIAM,
		NeedsProviderARN:   hasCluster && !c.NoConfigMap,
		Audiences:          c.Audiences,
		AreAudiencesChosen: c.IsChosen("audience"),
		Thumbprints:        c.Thumbprints.List,
		NoThumbprints:      c.Thumbprints.None,
		ClusterName:        c.ClusterName,
		RemoteApplyFlags:   config.AudienceFlags(c.Audiences) + " --no-cluster",
	}
	if hasCluster {
		registrar.RemoteApplyFlags = config.AudienceFlags(c.Audiences) + " --no-configmap"
	}
	if c.Bucket != "" {
		registrar.Documents = path.Join(c.Bucket, c.Prefix)
	}
	if s.member != nil {
		registrar.Member = &s.member.Providers
		registrar.Accounts = s.fleet.accounts
		return registrar, nil
	}
	var err error
	registrar.Accounts, err = s.furtherAccounts()
	return registrar, err
}

// furtherAccounts returns the accounts of --account-role. No role is assumed until an account is used.
func (s *Setup) furtherAccounts() (accounts []awsiam.Account, err error) {
	partition := session.Partition(s.aws.Region())
	for _, roleARN := range s.config.AccountRoles {
		account, err := s.assume(roleARN)
		switch {
		case err != nil:
			return nil, fmt.Errorf("--account-role: %w", err)
		case account.Partition != partition:
			return nil, fmt.Errorf("--account-role %s is in another partition than %s, and AWS cannot assume a role across partitions; "+
				"check --region, or run a second irsad there with --issuer-url alone", roleARN, partition)
		case slices.ContainsFunc(accounts, func(earlier awsiam.Account) bool { return earlier.ID == account.ID }):
			return nil, fmt.Errorf("--account-role names two roles in the account %s, which can have only one provider for this issuer; "+
				"remove one", account.ID)
		}
		accounts = append(accounts, account)
	}
	return accounts, nil
}

func (s *Setup) assume(roleARN string) (awsiam.Account, error) {
	other, err := s.aws.Assume(roleARN, s.config.ExternalID)
	if err != nil {
		return awsiam.Account{}, err
	}
	return awsiam.AccountOf(other), nil
}

package config

import (
	"errors"
	"slices"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
)

const (
	maxAudiences = 100 // This is IAM's limit.
	maxAccounts  = 100
)

// A rule is a condition on several settings, and the message to fail with if the settings break it.
type rule struct {
	isBroken bool
	message  string
}

// checkCombinations refuses settings that are each valid, but contradict each other or exceed a limit.
func (c *Config) checkCombinations() error {
	for _, rule := range slices.Concat(c.storingRules(), c.generalRules(), c.servingRules(), c.fleetRules()) {
		if rule.isBroken {
			return errors.New(rule.message)
		}
	}
	return nil
}

func (c *Config) generalRules() []rule {
	return []rule{
		{len(c.AccountRoles) > maxAccounts,
			"--account-role is given more than the limit of 100 times; register the rest with another irsad and --issuer-url alone"},
		{c.UnlistedKeys != "" && !c.Adopt, "--unlisted-keys requires --adopt; add --adopt, or remove --unlisted-keys"},
		{c.injection.composesRoleARN && c.AccountID == "", "--compose-role-arn needs --account-id, as irsad does not ask the instance metadata"},
		{c.injection.Expiration > inject.MaxExpiration, "--token-expiration is past Kubernetes's limit of 2^32; give seconds, such as 86400"},
		{c.Webhook.CALifetime < minCALifetime,
			"--ca-lifetime is too short for a renewal to reach every API server; use at least 30s, and days in production"},
		{c.NoCluster && c.State.Secret != kube.ObjectName{}, "--state names a Secret, which --no-cluster rules out; remove one of them"},
		{c.NoCluster && len(c.APIServers) > 0, "--api-server names a server, which --no-cluster rules out; remove one of them"},
		{len(c.APIServers) > kube.MaxReplicas, "--api-server is given more than the limit of 32 times; name each server once"},
		{c.CanaryRoleARN != "" && (c.NoCanary || c.NoCluster),
			"--canary-role-arn needs a token, which --no-canary and --no-cluster rule out; remove one of them"},
		{c.Thumbprints.None && len(c.Thumbprints.List) > 0, "--thumbprint is both none and a list; choose one"},
		{len(c.Thumbprints.List) > iam.MaxThumbprints, "--thumbprint lists more than the 5 that IAM keeps; remove some"},
		{len(c.Audiences) > maxAudiences, "--audience is given more than the 100 times that IAM allows; remove some"},
	}
}

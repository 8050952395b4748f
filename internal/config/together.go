package config

import (
	"errors"
	"slices"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
)

const (
	maxAudiences = 100 // IAM's limit
	maxAccounts  = 100
)

// A rule's text is the error if it is broken.
type rule struct {
	broken bool
	text   string
}

// checkTogether refuses settings that are each valid, but cannot all be meant.
func (c *Config) checkTogether() error {
	for _, rule := range slices.Concat(c.storingRules(), []rule{
		{len(c.AccountRoles) > maxAccounts, "--account-role is given more than the limit of 100 times; register the rest with another irsad and --issuer-url alone"},
		{c.UnlistedKeys != "" && !c.Adopt, "--unlisted-keys is a decision at adoption; add --adopt, or remove it"},
		{c.injection.composesRoleARN && c.AccountID == "", "--compose-role-arn needs --account-id, as irsad does not ask the instance metadata"},
		{c.injection.Expiration > inject.MaxExpiration, "--token-expiration is past Kubernetes's limit of 2^32; give seconds, such as 86400"},
		{c.Webhook.CALifetime < minCALifetime, "--ca-lifetime is too short for a renewal to reach every API server; give 30s at the least, and days in real use"},
		{c.NoCluster && c.State.Secret != kube.ObjectName{}, "--state names a Secret, which --no-cluster rules out; remove one of them"},
		{c.NoCluster && len(c.APIServers) > 0, "--api-server names a server, which --no-cluster rules out; remove one of them"},
		{len(c.APIServers) > kube.MaxReplicas, "--api-server is given more than the limit of 32 times; name each server once"},
		{c.CanaryRoleARN != "" && (c.NoCanary || c.NoCluster), "--canary-role-arn needs a token, which --no-canary and --no-cluster rule out; remove one of them"},
		{c.Thumbprints.None && len(c.Thumbprints.List) > 0, "--thumbprint is both none and a list; choose one"},
		{len(c.Thumbprints.List) > iam.MaxThumbprints, "--thumbprint lists more than the 5 that IAM keeps; remove some"},
		{len(c.Audiences) > maxAudiences, "--audience is given more than the 100 times that IAM allows; remove some"},
	}, c.servingRules(), c.fleetRules()) {
		if rule.broken {
			return errors.New(rule.text)
		}
	}
	return nil
}

package session

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// denyAll is a session policy that leaves the credentials with no permissions, whatever the role has.
const denyAll = `{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"*","Resource":"*"}]}`

// TryRole exchanges a token at STS, and throws the credentials away.
// The call is unsigned, so it works even if irsad's own credentials do not.
func (s *Session) TryRole(ctx context.Context, roleARN, sessionName, token string) error {
	_, err := sts.NewFromConfig(s.config).AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{
		RoleArn:          &roleARN,
		WebIdentityToken: &token,
		RoleSessionName:  &sessionName,
		DurationSeconds:  new(int32(900)), // This is the shortest that STS allows.
		Policy:           new(denyAll),
	})
	return err
}

package lab

import (
	"context"
	"net/http"
	"regexp"
	"strings"
)

const ownerEnforced = `<OwnershipControls><Rule><ObjectOwnership>BucketOwnerEnforced</ObjectOwnership></Rule></OwnershipControls>`

var publicRead = regexp.MustCompile(`(?s)groups/global/AllUsers</URI>\s*</Grantee>\s*<Permission>READ<`)

func (a *Account) takesACLs(ctx context.Context, t s3Target, home bucketHome) bool {
	return !strings.Contains(a.setting(ctx, t, home, http.MethodGet, "ownershipControls", ""), "BucketOwnerEnforced")
}

func (a *Account) isPublicByACL(ctx context.Context, t s3Target, home bucketHome) bool {
	return t.key != "" && publicRead.MatchString(a.asOwner(ctx, home, http.MethodGet, "/"+t.bucket+"/"+t.key+"?acl", "").Body) &&
		a.takesACLs(ctx, t, home) && !a.blocks(ctx, t, home, "IgnorePublicAcls", false)
}

func isUnderKMS(answer Answer) bool {
	return answer.Header.Get("X-Amz-Server-Side-Encryption") == "aws:kms"
}

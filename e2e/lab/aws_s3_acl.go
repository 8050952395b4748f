package lab

import (
	"context"
	"net/http"
	"regexp"
	"strings"
)

const ownerEnforced = `<OwnershipControls><Rule><ObjectOwnership>BucketOwnerEnforced</ObjectOwnership></Rule></OwnershipControls>`

var publicRead = regexp.MustCompile(`(?s)groups/global/AllUsers</URI>\s*</Grantee>\s*<Permission>READ<`)

func (a *Account) takesACLs(ctx context.Context, target s3Target, home bucketLocation) bool {
	return !strings.Contains(a.bucketSetting(ctx, target, home, http.MethodGet, "ownershipControls", ""), "BucketOwnerEnforced")
}

func (a *Account) isPublicByACL(ctx context.Context, target s3Target, home bucketLocation) bool {
	return target.key != "" &&
		publicRead.MatchString(a.asOwner(ctx, home, http.MethodGet, "/"+target.bucket+"/"+target.key+"?acl", "").Body) &&
		a.takesACLs(ctx, target, home) && !a.blocks(ctx, target, home, "IgnorePublicAcls", false)
}

func isUnderKMS(answer Response) bool {
	return answer.Header.Get("X-Amz-Server-Side-Encryption") == "aws:kms"
}

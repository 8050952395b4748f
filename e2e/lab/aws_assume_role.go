package lab

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/irsad/irsad/e2e/sts"
)

// NewSibling returns another account that shares this one's routes, and in which the programs under test can assume roles.
func (a *Account) NewSibling() *Account {
	sibling := a.lab.NewAccount()
	sibling.parent = &a.connectProxy
	a.siblings.Store(sibling.ID, sibling)
	return sibling
}

var accountIn = regexp.MustCompile(`(?:iam::|` + UserKey + `)(\d{12})`)

// accountFor returns the sibling account that a role's ARN or a session's signature names, or else a.
func (a *Account) accountFor(text string) *Account {
	if match := accountIn.FindStringSubmatch(text); match != nil {
		found, _ := a.siblings.Load(match[1])
		if sibling, ok := found.(*Account); ok {
			return sibling
		}
	}
	return a
}

// assumeRole checks the trust policy, which moto does not do. The access key of the session ends with the account's ID.
func (a *Account) assumeRole(req *awsRequest, form url.Values) {
	arn := form.Get("RoleArn")
	home := a.accountFor(arn)
	role, err := home.IAM.GetRole(req.r.Context(), &iam.GetRoleInput{RoleName: new(arn[strings.LastIndex(arn, "/")+1:])})
	if err != nil || !sts.TrustsAccount(must(url.PathUnescape(*role.Role.AssumeRolePolicyDocument)), a.ID, form.Get("ExternalId")) {
		req.Refuse(req.w, http.StatusForbidden, "AccessDenied", "User is not authorized to perform: sts:AssumeRole on resource: "+arn)
		return
	}
	fmt.Fprintf(req.w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
		"<SessionToken>lab</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>",
		UserKey+home.ID, SecretKey, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}

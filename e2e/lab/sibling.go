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

// NewSibling returns another account on this one's internet, in which children can assume roles.
func (a *Account) NewSibling() *Account {
	sibling := a.lab.NewAccount()
	sibling.outer = &a.internet
	a.siblings.Store(sibling.ID, sibling)
	return sibling
}

var accountIn = regexp.MustCompile(`(?:iam::|` + UserKey + `)(\d{12})`)

// named returns the sibling of a role's ARN or of a session's signature, or else a.
func (a *Account) named(text string) *Account {
	if match := accountIn.FindStringSubmatch(text); match != nil {
		found, _ := a.siblings.Load(match[1])
		if sibling, ok := found.(*Account); ok {
			return sibling
		}
	}
	return a
}

// assumeRole checks the trust policy, which moto does not. The session's key names its account.
func (a *Account) assumeRole(e *exchange, form url.Values) {
	arn := form.Get("RoleArn")
	home := a.named(arn)
	role, err := home.IAM.GetRole(e.r.Context(), &iam.GetRoleInput{RoleName: new(arn[strings.LastIndex(arn, "/")+1:])})
	if err != nil || !sts.TrustsAccount(must(url.PathUnescape(*role.Role.AssumeRolePolicyDocument)), a.ID, form.Get("ExternalId")) {
		e.Refuse(e.w, http.StatusForbidden, "AccessDenied", "User is not authorized to perform: sts:AssumeRole on resource: "+arn)
		return
	}
	fmt.Fprintf(e.w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
		"<SessionToken>lab</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>",
		UserKey+home.ID, SecretKey, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}

package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/irsad/irsad/e2e/sts"
)

// ProviderARN returns the ARN that an issuer's OIDC provider has in this account.
func (a *Account) ProviderARN(issuerURL string) string {
	return "arn:aws:iam::" + a.ID + ":oidc-provider/" + strings.TrimPrefix(issuerURL, "https://")
}

func (a *Account) queryCall(service string, form url.Values) Call {
	call := Call{Action: service + ":" + form.Get("Action"), Resource: form.Get("OpenIDConnectProviderArn")}
	if call.Action == "sts:AssumeRole" {
		call.Resource = form.Get("RoleArn")
	}
	if call.Action == "iam:CreateOpenIDConnectProvider" {
		call.Resource = a.ProviderARN(form.Get("Url"))
		if form.Has("Tags.member.1.Key") {
			call.Implied = []string{"iam:TagOpenIDConnectProvider"}
		}
	}
	return call
}

func (a *Account) answerQuery(req *awsRequest, form url.Values) {
	switch req.Action {
	case "sts:AssumeRoleWithWebIdentity":
		verifier := sts.Verifier{
			IAM: a.accountFor(form.Get("RoleArn")).IAM, Dial: a.dial, PublicRoots: a.lab.CA.Pool(),
			Cache: a.STSCache.Load(), WaivesClaims: a.STSWaivesClaims.Load(),
		}
		if refusal := verifier.Check(req.r.Context(), form.Get("RoleArn"), form.Get("WebIdentityToken")); refusal != nil {
			req.Refuse(req.w, refusal.Status, refusal.Code, refusal.Message)
			return
		}
	case "sts:AssumeRole":
		if strings.Contains(req.r.Header.Get("Authorization"), UserKey) { // Other sessions are known to moto.
			a.assumeRole(req, form)
			return
		}
	case "iam:AddClientIDToOpenIDConnectProvider":
		a.addClientID(req, form.Get("ClientID"))
		return
	case "iam:CreateOpenIDConnectProvider":
		if !a.completeProvider(req, form) {
			return
		}
	}
	req.reply(a.forward(req, a.ID))
}

// completeProvider refuses the URLs that moto takes, and fetches a thumbprint
// where none was sent, as IAM does.
func (a *Account) completeProvider(req *awsRequest, form url.Values) bool {
	issuer, err := url.Parse(form.Get("Url"))
	if err != nil || issuer.Scheme != "https" || issuer.Port() != "" || issuer.RawQuery != "" {
		req.Refuse(req.w, http.StatusBadRequest, "ValidationError", "Invalid Open ID Connect Provider URL")
		return false
	}
	if form.Has("ThumbprintList.member.1") {
		return true
	}
	thumbprint, err := a.fetchThumbprint(req.r.Context(), issuer.Host)
	if err != nil {
		req.Refuse(req.w, http.StatusBadRequest, "OpenIdIdpCommunicationError", "Could not connect to "+issuer.String())
		return false
	}
	form.Set("ThumbprintList.member.1", thumbprint)
	req.body = []byte(form.Encode())
	return true
}

func (a *Account) fetchThumbprint(ctx context.Context, host string) (string, error) {
	conn, err := a.dial(ctx, "tcp", host+":443")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	secured := tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true}) //nolint:gosec // IAM does not verify here.
	if err := secured.HandshakeContext(ctx); err != nil {
		return "", err
	}
	sent := secured.ConnectionState().PeerCertificates
	return sts.Thumbprint(sent[len(sent)-1]), nil
}

// addClientID deletes the provider and creates it again, because moto lacks AddClientIDToOpenIDConnectProvider.
func (a *Account) addClientID(req *awsRequest, clientID string) {
	ctx := context.WithoutCancel(req.r.Context())
	old, err := a.IAM.GetOpenIDConnectProvider(ctx, &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: &req.Resource})
	if err != nil {
		req.Refuse(req.w, http.StatusNotFound, "NoSuchEntity", "OpenIDConnect Provider not found for arn "+req.Resource)
		return
	}
	if !slices.Contains(old.ClientIDList, clientID) {
		must(a.IAM.DeleteOpenIDConnectProvider(ctx, &iam.DeleteOpenIDConnectProviderInput{OpenIDConnectProviderArn: &req.Resource}))
		must(a.IAM.CreateOpenIDConnectProvider(ctx, &iam.CreateOpenIDConnectProviderInput{
			Url: new("https://" + *old.Url), ClientIDList: append(old.ClientIDList, clientID), ThumbprintList: old.ThumbprintList, Tags: old.Tags,
		}))
	}
	fmt.Fprint(req.w, "<AddClientIDToOpenIDConnectProviderResponse/>")
}

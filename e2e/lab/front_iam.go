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

// ProviderARN returns that of an issuer in this account.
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

func (a *Account) answerQuery(e *exchange, form url.Values) {
	switch e.Action {
	case "sts:AssumeRoleWithWebIdentity":
		verifier := sts.Verifier{IAM: a.named(form.Get("RoleArn")).IAM, Dial: a.dial, PublicRoots: a.lab.CA.Pool(), Cache: a.STSCache.Load(), WaivesClaims: a.STSWaivesClaims.Load()}
		if refusal := verifier.Check(e.r.Context(), form.Get("RoleArn"), form.Get("WebIdentityToken")); refusal != nil {
			e.Refuse(e.w, refusal.Status, refusal.Code, refusal.Message)
			return
		}
	case "sts:AssumeRole":
		if strings.Contains(e.r.Header.Get("Authorization"), UserKey) { // moto knows the other sessions
			a.assumeRole(e, form)
			return
		}
	case "iam:AddClientIDToOpenIDConnectProvider":
		a.addClientID(e, form.Get("ClientID"))
		return
	case "iam:CreateOpenIDConnectProvider":
		if !a.completeProvider(e, form) {
			return
		}
	}
	e.reply(a.forward(e, a.ID))
}

// completeProvider refuses the URLs that moto takes, and fetches a thumbprint
// where none was sent, as IAM does.
func (a *Account) completeProvider(e *exchange, form url.Values) bool {
	issuer, err := url.Parse(form.Get("Url"))
	if err != nil || issuer.Scheme != "https" || issuer.Port() != "" || issuer.RawQuery != "" {
		e.Refuse(e.w, http.StatusBadRequest, "ValidationError", "Invalid Open ID Connect Provider URL")
		return false
	}
	if form.Has("ThumbprintList.member.1") {
		return true
	}
	thumbprint, err := a.fetchThumbprint(e.r.Context(), issuer.Host)
	if err != nil {
		e.Refuse(e.w, http.StatusBadRequest, "OpenIdIdpCommunicationError", "Could not connect to "+issuer.String())
		return false
	}
	form.Set("ThumbprintList.member.1", thumbprint)
	e.body = []byte(form.Encode())
	return true
}

func (a *Account) fetchThumbprint(ctx context.Context, host string) (string, error) {
	conn, err := a.dial(ctx, "tcp", host+":443")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	secured := tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true}) //nolint:gosec // IAM takes what it finds.
	if err := secured.HandshakeContext(ctx); err != nil {
		return "", err
	}
	sent := secured.ConnectionState().PeerCertificates
	return sts.Thumbprint(sent[len(sent)-1]), nil
}

// addClientID makes the provider anew, as moto lacks the call.
func (a *Account) addClientID(e *exchange, clientID string) {
	ctx := context.WithoutCancel(e.r.Context())
	old, err := a.IAM.GetOpenIDConnectProvider(ctx, &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: &e.Resource})
	if err != nil {
		e.Refuse(e.w, http.StatusNotFound, "NoSuchEntity", "OpenIDConnect Provider not found for arn "+e.Resource)
		return
	}
	if !slices.Contains(old.ClientIDList, clientID) {
		must(a.IAM.DeleteOpenIDConnectProvider(ctx, &iam.DeleteOpenIDConnectProviderInput{OpenIDConnectProviderArn: &e.Resource}))
		must(a.IAM.CreateOpenIDConnectProvider(ctx, &iam.CreateOpenIDConnectProviderInput{
			Url: new("https://" + *old.Url), ClientIDList: append(old.ClientIDList, clientID), ThumbprintList: old.ThumbprintList, Tags: old.Tags,
		}))
	}
	fmt.Fprint(e.w, "<AddClientIDToOpenIDConnectProviderResponse/>")
}

package doctor

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/issuer"
)

const addAProjection = "Give the pod a projected token with the one audience sts.amazonaws.com, as the webhook does, and point AWS_WEB_IDENTITY_TOKEN_FILE at that."

func (e *exam) isUnreachable() bool {
	return e.clusterErr != nil && !apierrors.IsForbidden(e.clusterErr)
}

func (e *exam) checkReachable(context.Context) Check {
	switch {
	case e.Cluster == nil:
		return skip("no cluster is named; add --service-account, --pod or --context")
	case e.isUnreachable():
		return fail("%v", e.clusterErr).withFix("Check --kubeconfig and --context, and that kubectl works.")
	case e.Pod.Name != "" && e.pod == nil && e.podErr == nil:
		return fail("%s has no pod %s", e.Cluster.Place().Server, e.Pod).withFix("Check the name and --context, or pass its --service-account.")
	}
	return pass("%s", e.Cluster.Place().Server)
}

func (e *exam) checkServers(ctx context.Context) Check {
	if e.Cluster == nil {
		return skip("no cluster is named")
	}
	e.survey = e.Servers.Survey(ctx)
	set, _ := e.survey.Keys() // a clash of IDs is a disagreement too
	switch odd := e.survey.Disagreement(); {
	case !e.survey.HasAnswer():
		return skip("%v", e.survey.Front[0].Err)
	case odd != "":
		return warn("%s", odd).withFix("Unless a roll is under way, give every API server the same --service-account-key-file.")
	case set.Len() == 0:
		return skip("the API server has no JWKS endpoint, as its issuer is not an https URL")
	case len(e.survey.Replicas) == 0:
		return pass("it lists %s; replicas were not checked: %s", set, e.survey.NoReplicasReason)
	case e.survey.Err() != nil:
		return warn("some replicas did not answer: %v", e.survey.Err()).withFix("List the servers with --api-server.")
	}
	return pass("all %d list %s", len(e.survey.Replicas), set)
}

func (e *exam) obtainTokens(ctx context.Context) ([]source.RawToken, error) {
	if e.HasToken {
		return []source.RawToken{{Server: "the file", Secret: e.Token}}, nil
	}
	if e.survey.HasAnswer() {
		return e.survey.RequestTokens(ctx, e.ServiceAccount, e.audience)
	}
	minted, err := e.Cluster.RequestToken(ctx, e.ServiceAccount, e.audience)
	return []source.RawToken{{Server: e.Cluster.Place().Server, Secret: minted}}, err
}

func (e *exam) checkToken(ctx context.Context) Check {
	switch {
	case !e.HasToken && e.ServiceAccount.Name == "":
		return skip("%v", cmp.Or(e.podErr, errors.New("no token without --service-account, --pod or --token-file")))
	case !e.HasToken && e.audience == "":
		return fail("the pod's token has the API server's audiences, and not one of its own").withFix(addAProjection)
	}
	minted, err := e.obtainTokens(ctx)
	if errors.Is(err, kube.ErrNoToken) {
		return skip("no token, as the ServiceAccount %s is absent or you may not create serviceaccounts/token for it", e.ServiceAccount)
	}
	if err != nil {
		return fail("%v", err).withFix("Try again; if it lasts, see the API server's log.")
	}
	for _, m := range minted {
		parsed, err := token.Parse(m.Secret)
		if err != nil {
			return fail("the token from %s %v", m.Server, err).withFix("Give the whole token and nothing else, as `kubectl create token` prints it.")
		}
		e.tokens = append(e.tokens, sample{Token: parsed, origin: m.Server, secret: m.Secret})
	}
	switch t := e.tokens[0]; {
	case t.Issuer == "kubernetes/serviceaccount":
		return fail("this is a legacy Secret's token, which has no audience and no expiry").withFix(addAProjection)
	case t.Issuer == "" || t.Subject == "" || len(t.Audiences) == 0 || t.IssuedAt.IsZero() || t.Expiry.IsZero():
		return fail("the token lacks one of the claims iss, sub, aud, iat and exp, which STS needs").withFix(addAProjection)
	case len(t.Audiences) > 1:
		return fail("the token has the audiences %.300q, and STS takes exactly one", t.Audiences).withFix(addAProjection)
	default:
		e.audience = t.Audiences[0]
		return pass("%.300s, for the audience %.100q, signed with %s", t.Subject, e.audience, t.Algorithm)
	}
}

func (e *exam) checkIssuer(ctx context.Context) Check {
	signers := e.tokens
	if len(signers) == 0 && e.Cluster != nil {
		if name := e.Cluster.SigningIssuer(ctx); name != "" {
			signers = []sample{{Token: token.Token{Issuer: name}, origin: e.Cluster.Place().Server}}
		}
	}
	if e.issuer = e.IssuerURL; e.issuer == "" && len(signers) == 0 {
		return skip("nothing shows the issuer; pass --issuer-url")
	}
	for _, t := range signers {
		if e.issuer = cmp.Or(e.issuer, t.Issuer); t.Issuer != e.issuer {
			return fail("expected the issuer %.300q, but %s has %.300q", e.issuer, t.origin, t.Issuer).withFix("%s", e.issuerFix())
		}
	}
	if err := checkIssuerURL(e.issuer); err != nil {
		return fail("the issuer %.300q %v", e.issuer, err).
			withFix("The API server needs a public issuer: `irsad init` chooses one, and `irsad migrate` moves to it. Where its flags cannot be changed, no tool can help.")
	}
	return pass("%s", e.issuer)
}

func (e *exam) issuerFix() string {
	if e.HasToken {
		return "If the API server has the right issuer now, recreate the pod that holds this token. If not, `irsad migrate` says the next step."
	}
	return "Have every API server sign with the expected issuer. `" + cmp.Or(e.Tools.Migrate, "irsad migrate") + "` says the next safe step."
}

// checkIssuerURL takes more than irsad would set up, such as the final slash that some managed clusters have.
func checkIssuerURL(text string) error {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "https" || address.User != nil || strings.ContainsAny(text, "?#") {
		return errors.New("is not an https URL without a query, so STS cannot fetch from it")
	}
	host, err := issuer.New("https://"+strings.ToLower(address.Host), "keys.json")
	if err == nil {
		err = host.CheckPublic()
	}
	if err != nil {
		return errors.New("cannot be reached by STS: " + err.Error())
	}
	return nil
}

package doctor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irsad/irsad/keys"
)

// republish is the fix for a document that is wrong or absent.
func (e *exam) republish(otherwise string) string { return cmp.Or(e.Tools.Apply, otherwise) }

func (e *exam) fetchDiscovery(ctx context.Context) (check Check) {
	if e.issuer == "" {
		return skip("the issuer is not known")
	}
	e.discovery, check = e.checkFetch(ctx, discoveryURL(e.issuer))
	e.learnClusterCAs(ctx)
	return check
}

func (e *exam) fetchJWKS(ctx context.Context) (check Check) {
	if e.jwksURL == "" {
		return skip("the issuer is not known")
	}
	e.jwks, check = e.checkFetch(ctx, e.jwksURL)
	return check
}

func (e *exam) checkFetch(ctx context.Context, address string) (*answer, Check) {
	a, err := fetch(ctx, address)
	switch {
	case err != nil:
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fail("%.600s", cause).withFix("Make it answer from the internet on port 443, within 5 seconds. Check DNS and firewalls, and HTTPS_PROXY if only this machine is cut off.")
	case a.Status != http.StatusOK:
		return nil, e.explainStatus(a)
	case a.IsTooLarge:
		return nil, fail("%.300s is larger than the limit of 1 MiB", address).withFix("Check what the host serves at that path.")
	case a.isPrivate:
		return a, warn("%s is at a private address here", a.Host).withFix("Make sure that public DNS gives it a public one, as STS fetches from the internet.")
	case regexp.MustCompile(`(?i)no-(cache|store)`).MatchString(a.Header.Get("Cache-Control") + a.Header.Get("Pragma")):
		return a, warn("%.300s forbids caching, which is reported to make STS fetch it for every exchange", address).withFix("Serve it with Cache-Control: public, max-age=300.")
	}
	return a, pass("%.300s", address)
}

func (e *exam) explainStatus(a *answer) Check {
	check := fail("expected 200 from %.300s, but an anonymous GET gets %d %s", a.url, a.Status, http.StatusText(a.Status))
	if fix := e.apiServerFixes().ForStatus(a.Status); a.isAPIServer() && fix != "" {
		return check.withFix("%s", fix)
	}
	switch {
	case a.Status/100 == 3:
		check.Detail += ", to " + quoted(a.Header.Get("Location"))
		return check.withFix("Serve the document at this very address, as STS is not known to follow a redirect.")
	case bytes.Contains(a.Body, []byte("KMS")):
		check.Detail += ", as the object is encrypted with KMS"
		return check.withFix("Upload it again with `--sse AES256`: nobody can read a KMS object anonymously.")
	case bytes.Contains(a.Body, []byte("NoSuchBucket")):
		check.Detail += ": there is no such bucket, and whoever takes its name can take every role"
		return check.withFix("%s", e.republish("Create the bucket again at once, or delete the IAM provider."))
	case a.Status == http.StatusTooManyRequests:
		return check.withFix("Lift the rate limit for this path: STS's fetches fail with it.")
	case a.Status == http.StatusForbidden || a.Status == http.StatusUnauthorized:
		return check.withFix("%s", e.republish("Let anyone read the document. In S3, a 403 may also mean that it is absent, or that Block Public Access is on for the bucket or the account."))
	case a.Status == http.StatusNotFound:
		return check.withFix("%s", e.republish("Publish the document there; `irsad render discovery` and `irsad render jwks` print the two."))
	}
	return check.withFix("See the log of the server at %s.", a.Host)
}

func quoted(text string) string { return fmt.Sprintf("%.300q", text) }

type discovery struct {
	Issuer        string   `json:"issuer"`
	JWKSURI       string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
	Claims        []string `json:"claims_supported"`
}

func (e *exam) checkDiscovery(context.Context) Check {
	if e.discovery == nil {
		return skip("nothing was fetched")
	}
	var d discovery
	fix := e.republish("Publish what `irsad render discovery` prints for this issuer.")
	if json.Unmarshal(e.discovery.Body, &d) != nil {
		return fail("it is not a discovery document in JSON, but begins %.40q", e.discovery.Body).withFix("%s", fix)
	}
	if own := e.apiServerFixes().ForDiscovery(d.Issuer, d.JWKSURI); e.discovery.isAPIServer() && own != "" {
		fix = own
	}
	jwksURL, err := url.Parse(d.JWKSURI)
	unlisted := slices.IndexFunc(e.tokens, func(t sample) bool { return !slices.Contains(d.Algorithms, t.Algorithm) })
	switch {
	case d.Issuer != e.issuer:
		return fail("expected the issuer %.300q, but the document has %.300q", e.issuer, d.Issuer).withFix("%s", fix)
	case err != nil || jwksURL.User != nil || checkIssuerURL(jwksURL.Scheme+"://"+strings.TrimSuffix(jwksURL.Host, ":443")) != nil:
		return fail("expected a public https URL on port 443 as jwks_uri, but it is %.300q", d.JWKSURI).withFix("%s", fix)
	case !slices.Contains(d.ResponseTypes, "id_token") || !slices.Contains(d.SubjectTypes, "public") || len(d.Algorithms) == 0:
		return fail("expected response_types_supported with id_token, subject_types_supported with public, and some algorithm, but it has %.100q, %.100q and %.100q",
			d.ResponseTypes, d.SubjectTypes, d.Algorithms).withFix("%s", fix)
	case unlisted >= 0:
		return fail("the token is signed with %s, but the document lists only %.100q", e.tokens[unlisted].Algorithm, d.Algorithms).withFix("%s", fix)
	}
	switch e.jwksURL = d.JWKSURI; {
	case len(d.Claims) > 0:
	case e.discovery.isAPIServer():
		return warn("the API server never lists claims_supported, which AWS asks for; STS is reported to do without").
			withFix("Nothing, if sts.exchange passes. No flag adds it, so otherwise host the documents with --bucket or --listen.")
	default:
		return warn("it lacks claims_supported, which AWS asks for; such copies of the API server's own are reported to work").withFix("%s", fix)
	}
	return pass("it names this issuer, and the JWKS at %.300s", d.JWKSURI)
}

const publishJWKS = "Publish what `irsad render jwks` prints for this cluster, and keep `irsad run` going so that it stays right."

func (e *exam) checkJWKS(context.Context) Check {
	if e.jwks == nil {
		return skip("nothing was fetched")
	}
	var err error
	if e.published, err = keys.ParseJWKS(e.jwks.Body); err != nil {
		return fail("%.300s: %.500v", e.jwksURL, err).withFix("%s", e.republish(publishJWKS))
	}
	return pass("%s", e.published)
}

func (e *exam) checkSignature(context.Context) Check {
	if len(e.tokens) == 0 || e.published.Len() == 0 {
		return skip("no token")
	}
	for _, t := range e.tokens {
		hasID := slices.ContainsFunc(e.published.Keys(), func(key keys.Key) bool { return key.ID() == t.KeyID })
		switch {
		case t.VerifiesWith(e.published):
		case hasID:
			return fail("the published key %.100q has not signed the token from %s, though that names it", t.KeyID, t.origin).withFix("%s", e.republish(publishJWKS))
		case t.IsSignedByAny(e.published):
			return fail("the key that signed is published under another ID: expected %.100q, but there are %s", t.KeyID, e.published).withFix("%s", e.republish(publishJWKS))
		case e.HasToken:
			return fail("expected the key %.100q, but the JWKS has %s", t.KeyID, e.published).withFix("If that key was rotated out, recreate the pod that holds this token. If not, publish it.")
		default:
			return fail("%s signs with the key %.100q, but the JWKS has %s", t.origin, t.KeyID, e.published).withFix("%s", e.republish(publishJWKS))
		}
	}
	return pass("the token verifies with the published key %.100s", e.tokens[0].KeyID)
}

func (e *exam) checkClusterKeys(context.Context) Check {
	listed, _ := e.survey.Keys() // cluster.servers has shown a clash
	missing, strange := listed.Without(e.published), e.published.Without(listed)
	switch {
	case listed.Len() == 0 || e.published.Len() == 0:
		return skip("the cluster's keys are not known")
	case !listed.Overlaps(e.published):
		return fail("the cluster has %s, but the JWKS has %s", listed, e.published).withFix("%s", e.republish(publishJWKS))
	case missing.Len() > 0:
		return warn("the cluster also accepts %s, which is not published", missing).withFix("Publish it before anything signs with it, unless it is revoked.")
	case strange.Len() > 0:
		return warn("the JWKS also has %s, which the cluster does not list; whoever holds it can take every role", strange).
			withFix("Unless it is staged for a rotation or was retired within a day, take it out, as with `irsad keys revoke`.")
	}
	return pass("the JWKS has exactly the cluster's keys")
}

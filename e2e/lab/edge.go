package lab

import (
	"net/http"
	"slices"
	"strings"

	"github.com/irsad/irsad/e2e/sts"
)

// CachingDisabled is the managed cache policy of that name. Under any other, the edge keeps an answer until it is invalidated.
const CachingDisabled = "4135ea2d-6df8-44a3-9df3-4b5a84be39ad"

// PointAtCloudFront adds the DNS record of an own domain.
func (a *Account) PointAtCloudFront(host string) { a.Route(host, a.awsAddress) }

// answerEdge serves what a deployed distribution and its bucket's policy allow.
func (a *Account) answerEdge(e *exchange) {
	c := &a.cloudFront
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.distributions, func(d *distribution) bool {
		return d.deployed != nil && d.deployed.Enabled && (d.domain == e.r.Host || slices.Contains(d.deployed.Aliases, e.r.Host))
	})
	if i < 0 {
		panic(http.ErrAbortHandler) // its name does not resolve yet, or any more
	}
	d := c.distributions[i]
	answer, isCached := d.cache[e.r.URL.Path]
	if !isCached {
		answer = a.askOrigin(e, d)
	}
	if answer.Status != http.StatusOK {
		e.deny("Access Denied")
		return
	}
	if d.deployed.CachePolicy != CachingDisabled {
		d.cache[e.r.URL.Path] = answer
	}
	e.reply(answer)
}

func (a *Account) askOrigin(e *exchange, d *distribution) Answer {
	o := d.deployed.Origins[slices.IndexFunc(d.deployed.Origins, func(o origin) bool { return o.ID == d.deployed.Target })]
	t := parseS3(o.DomainName, o.OriginPath+e.r.URL.Path)
	home, exists := a.lab.homeOf(t.bucket)
	if !exists || e.r.Method != http.MethodGet {
		return Answer{}
	}
	var principal, sourceARN string
	if control := a.cloudFront.control(o.Control); control != nil && control.SigningBehavior == "always" {
		principal, sourceARN = "cloudfront.amazonaws.com", d.arn
	} else if identity, ok := strings.CutPrefix(o.Identity, "origin-access-identity/cloudfront/"); ok {
		principal = "arn:aws:iam::cloudfront:user/CloudFront Origin Access Identity " + identity
	}
	policy := a.setting(e.r.Context(), t, home, http.MethodGet, "policy", "")
	if !sts.AllowsService(policy, principal, sourceARN, t.objectARN()) {
		return Answer{}
	}
	answer := a.asOwner(e.r.Context(), home, http.MethodGet, "/"+t.bucket+"/"+t.key, "")
	if isUnderKMS(answer) { // the lab has no key policy that admits CloudFront
		return Answer{}
	}
	return answer
}

package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/s3"
)

// errRelocated starts an attempt again, since what it has read is another issuer's.
var errRelocated = errors.New("the issuer's address keeps changing")

// issuer returns the one of the settings, with whatever they leave open filled in.
func (r *Reconciler) issuer() issuer.Issuer {
	if located := r.memory.located.Load(); located != nil {
		return *located
	}
	return r.Issuer
}

// relocate reports whether iss is news.
func (p *pass) relocate(iss issuer.Issuer) bool {
	if iss == p.issuer() {
		return false
	}
	p.memory.located.Store(&iss)
	p.nameIssuer()
	return true
}

func (p *pass) nameIssuer() {
	iss := p.issuer()
	p.result.IssuerURL, p.result.JWKSURL = iss.URL(), iss.JWKSURL()
	if prefix, _, known := strings.Cut(p.result.ProviderARN, "/"); known {
		p.result.ProviderARN = prefix + "/" + iss.Name()
	}
}

// locate fills in what the settings leave open: the name that CloudFront assigns, and the JWKS's path.
func (s *bucketSite) locate(ctx context.Context, p *pass, stored storedLedger) error {
	url, jwksPath := p.Issuer.URL(), p.Issuer.JWKSPath()
	if s.CDN.NamesIssuer {
		host, err := s.assignedHost(ctx, p, stored)
		if err != nil {
			return err
		}
		url = "https://" + host + p.Issuer.Path()
	}
	switch path, isBelow := strings.CutPrefix(s.links().JWKSURI, url+"/"); {
	case !s.FollowsJWKSPath:
	case stored.known.Issuer == url:
		jwksPath = stored.known.JWKSPath
	case !stored.isKnown() && p.Consent.AdoptDocuments && isBelow:
		jwksPath = path
	}
	iss, err := issuer.New(url, jwksPath)
	if err != nil {
		return fmt.Errorf("the issuer in s3://%s: %w; pass --jwks-path", s.Name, err)
	}
	if s.at(iss).JWKSKey() == s.SourceKey {
		return fmt.Errorf("the issuer in s3://%s has the ledger's path for its JWKS, and that must stay private; pass --jwks-path", s.Name)
	}
	if p.relocate(iss) {
		return errRelocated
	}
	return nil
}

// chooseWay takes the settings' way, else the one that adopted documents have, else the ledger's.
func (s *bucketSite) chooseWay(ctx context.Context, p *pass, d *decision) (err error) {
	hosting := &d.next.Hosting
	was := hosting.Way
	var opening s3.Opening
	leavesAnotherStore := !s.OnAWS && s.Way != nil && *s.Way == ledger.ByOthers
	if s.areAdopted(p, d) || d.isFirst && !s.missing && !leavesAnotherStore {
		if opening, err = s.inspectPolicy(ctx); err != nil {
			return err
		}
	}
	switch {
	case s.Way != nil:
		hosting.Way = *s.Way
	case s.areAdopted(p, d):
		hosting.Way, err = s.findWay(ctx, p, opening.ByOwnStatement)
	case was == ledger.ByCloudFront && s.isAtS3(): // it has moved to the bucket's own address
		hosting.Way = ledger.ByPolicy
	}
	if err == nil && hosting.Way != ledger.ByACL && (s.Way != nil && s.areAdopted(p, d) || was == ledger.ByACL && hosting.Way == ledger.ByOthers) {
		err = s.checkNotByACL(ctx)
	}
	if hosting.Way != was || d.isFirst {
		hosting.Distribution = ""
	}
	hosting.Distribution = cmp.Or(hosting.Distribution, s.CDN.TracedID)
	if s.CDN.ForeignID != "" {
		if hosting.Way == ledger.ByCloudFront {
			return errors.New("irsad keeps this issuer's distribution; leave out --cloudfront-id, or add --public-by none to take it into your own hands")
		}
		hosting.Distribution = s.CDN.ForeignID
	}
	return err
}

// checkNotByACL is for a way under which the next write would strip an ACL with nothing yet in its place.
func (s *bucketSite) checkNotByACL(ctx context.Context) error {
	byACL, err := s.IsPublicByACL(ctx)
	switch {
	case byACL:
		return fmt.Errorf("%s is public by its ACL, which a write with these settings would remove, stopping every token; pass --public-by acl, or make the documents readable another way and remove their ACLs first", s.jwksAt)
	case session.IsAccessDenied(err):
		return nil
	}
	return err
}

// inspectPolicy does without a policy that it may not read.
func (s *bucketSite) inspectPolicy(ctx context.Context) (s3.Opening, error) {
	opening, err := s.ReadOpening(ctx)
	if session.IsAccessDenied(err) {
		return opening, nil
	}
	return opening, err
}

func (b *Bucket) isAtS3() bool {
	_, isS3 := session.ParseS3(b.Issuer.Hostname(), b.Issuer.Path())
	return isS3
}

// findWay never opens a bucket on a guess.
func (s *bucketSite) findWay(ctx context.Context, p *pass, hasOwnStatement bool) (ledger.Way, error) {
	const otherwise = "; or say how they become readable, with --public-by"
	switch byACL, err := s.IsPublicByACL(ctx); {
	case err != nil:
		return "", fmt.Errorf("%w%s", err, otherwise)
	case byACL:
		return ledger.ByACL, nil
	}
	if hasOwnStatement {
		return ledger.ByPolicy, nil
	}
	_, err := p.web.fetch(ctx, s.Issuer, p.trust())
	refusal, isRefused := errors.AsType[*issuer.StatusError](err)
	switch {
	case isRefused && refusal.Status == http.StatusForbidden && s.isAtS3():
		return ledger.ByPolicy, nil
	case isRefused || errors.Is(err, issuer.ErrUnreachable) || errors.As(err, new(*issuer.UntrustedError)):
		return "", fmt.Errorf("irsad cannot tell how the documents are served (%w); mend that%s", err, otherwise)
	}
	return ledger.ByOthers, nil // they answer, though perhaps with faults that irsad's will not have
}

// adoptedSettings spell out what was found, for the commands that read no ledger.
func (p *pass) adoptedSettings() (flags []string) {
	bucket, inBucket := p.Host.(*Bucket)
	if !inBucket {
		return nil
	}
	add := func(name, value string) {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	add("issuer-url", p.issuer().URL())
	add("bucket", bucket.Name)
	add("prefix", bucket.Prefix)
	add("region", bucket.Client.Options().Region)
	add("jwks-path", p.issuer().JWKSPath())
	if hosting := p.ledger.Hosting; hosting.Way == ledger.ByCloudFront {
		flags = append(flags, "--cloudfront")
	} else {
		add("public-by", string(hosting.Way))
		add("cloudfront-id", hosting.Distribution)
	}
	for _, audience := range p.audiences {
		add("audience", audience)
	}
	return flags
}

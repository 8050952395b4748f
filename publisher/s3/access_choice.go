package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// Encryption is the user's choice for irsad's objects. The zero value chooses whichever leaves the documents readable.
type Encryption string

// The values of Encryption.
const (
	SSES3         Encryption = "sse-s3"
	BucketDefault Encryption = "bucket"
)

// prepareWrites sets the ACL and the encryption that each write of a document must repeat.
func (s *site) prepareWrites(way ledger.Access) {
	var exposure s3store.Exposure
	s.bucket.ByACL = way == ledger.ByACL
	if s.bucket.ByACL {
		exposure.ACL = types.ObjectCannedACLPublicRead
	}
	// SSE-S3 overrides a default of KMS, under which no anonymous read succeeds.
	isUnderSSES3 := s.Encryption() == string(types.ServerSideEncryptionAes256)
	if s.host.Encryption == SSES3 || s.host.Encryption == "" && (way != ledger.Unmanaged || isUnderSSES3) {
		exposure.Encryption = types.ServerSideEncryptionAes256
	}
	s.JWKS = s.host.Document(s.bucket.JWKSKey(), exposure)
	s.Discovery = s.host.Document(s.bucket.DiscoveryKey(), exposure)
}

// chooseHosting returns the ledger's next record of how the documents are hosted.
func (s *site) chooseHosting(ctx context.Context, decision publisher.Decision) (ledger.Hosting, error) {
	previous := decision.Next.Hosting
	way, err := s.chooseWay(ctx, decision)
	if err != nil {
		return previous, err
	}
	mayStripACL := s.host.PublicBy != nil && s.AreAdopted(decision) || previous.Access == ledger.ByACL && way == ledger.Unmanaged
	if way != ledger.ByACL && mayStripACL {
		if err := s.checkNotPublicByACL(ctx); err != nil {
			return previous, err
		}
	}
	if way == ledger.ByCloudFront && s.host.CDN.ForeignID != "" {
		return previous, errors.New("irsad manages this issuer's distribution; " +
			"leave out --cloudfront-id, or add --public-by none to manage it yourself")
	}

	next := previous
	next.Access = way
	next.Adopted = previous.Adopted || s.AreAdopted(decision)
	if way != previous.Access || decision.IsFirst {
		next.Distribution = ""
	}
	next.Distribution = cmp.Or(s.host.CDN.ForeignID, next.Distribution, s.host.CDN.TracedID)
	return next, nil
}

// chooseWay prefers the settings' way of access, then the one that adopted documents have, and then the ledger's.
func (s *site) chooseWay(ctx context.Context, decision publisher.Decision) (ledger.Access, error) {
	chosen := s.host.PublicBy
	recorded := decision.Next.Hosting.Access
	// In a store other than AWS, the policy need not even be readable if someone else arranges access.
	leavesPolicyAlone := s.host.Credentials == nil && chosen != nil && *chosen == ledger.Unmanaged
	var exposure PolicyExposure
	if s.AreAdopted(decision) || decision.IsFirst && !s.isMissing && !leavesPolicyAlone {
		var err error
		exposure, err = s.bucket.ReadPolicyExposure(ctx) // It fails for a policy that lets anyone write the documents.
		if err != nil && !session.IsAccessDenied(err) {
			return recorded, err
		}
	}
	switch {
	case chosen != nil:
		return *chosen, nil
	case s.AreAdopted(decision):
		return s.detectWay(ctx, decision, exposure)
	case recorded == ledger.ByCloudFront && s.isAtBucketsAddress(): // The issuer has moved away from its distribution.
		return ledger.ByPolicy, nil
	}
	return recorded, nil
}

// detectWay finds out how existing documents are readable. It never opens a bucket on a guess.
func (s *site) detectWay(ctx context.Context, decision publisher.Decision, exposure PolicyExposure) (ledger.Access, error) {
	const otherwise = "or say how they become readable, with --public-by"
	isByACL, err := s.bucket.IsPublicByACL(ctx)
	switch {
	case err != nil:
		return "", fmt.Errorf("%w; %s", err, otherwise)
	case isByACL:
		return ledger.ByACL, nil
	case exposure.ByOwnStatement:
		return ledger.ByPolicy, nil
	}
	_, err = decision.Web.Fetch(ctx, s.bucket.Issuer)
	refusal, isRefused := errors.AsType[*issuer.StatusError](err)
	switch {
	case isRefused && refusal.Status == http.StatusForbidden && s.isAtBucketsAddress():
		return ledger.ByPolicy, nil
	case isRefused || errors.Is(err, issuer.ErrUnreachable) || errors.As(err, new(*issuer.UntrustedError)):
		return "", fmt.Errorf("irsad cannot tell how the documents are served (%w); fix that, %s", err, otherwise)
	}
	// The documents can be fetched. Any other error is about their content, which irsad is about to replace.
	return ledger.Unmanaged, nil
}

// checkNotPublicByACL fails if the JWKS is public by its ACL. Call it if the next write would remove that ACL.
func (s *site) checkNotPublicByACL(ctx context.Context) error {
	isByACL, err := s.bucket.IsPublicByACL(ctx)
	switch {
	case isByACL:
		return fmt.Errorf("%s is public by its ACL, which a write with these settings would remove, stopping every token; "+
			"pass --public-by acl, or make the documents readable another way and remove their ACLs first", s.JWKS)
	case session.IsAccessDenied(err):
		return nil
	}
	return err
}

func (s *site) isAtBucketsAddress() bool {
	_, isS3 := session.ParseS3(s.bucket.Issuer.Hostname(), s.bucket.Issuer.Path())
	return isS3
}

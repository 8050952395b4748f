package s3

import (
	"errors"
	"net/http"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/issuer"
)

// Advice implements publisher.Site. It explains why S3 or CloudFront refuses anonymous readers.
func (s *site) Advice(recorder *plan.Recorder, l ledger.Ledger, err error) string {
	refusal, isRefused := errors.AsType[*issuer.StatusError](err)
	isDenied := isRefused && refusal.Status == http.StatusForbidden
	access := recorder.Status(plan.StepAccess)
	switch {
	case s.dnsRecord() != "" && !isDenied && !errors.Is(err, readback.ErrStale):
		return "add the DNS record " + s.dnsRecord() + " and then apply again, or pass --wait"
	case isRefused && access == plan.Failed: // That step has the cause and the fix.
		return ""
	case isRefused && refusal.Code == "InvalidArgument":
		return "objects under SSE-KMS cannot be read anonymously, so pass --encryption sse-s3 and delete the two documents, or use --cloudfront"
	case !isDenied || l.Hosting.Access == ledger.Unmanaged:
		return readback.Advice(err)
	case !access.IsDone():
		return "run `irsad apply` with the permissions of `irsad render permissions --for bootstrap`"
	}
	return adviceForHiddenDenial(l.Hosting.Access)
}

// adviceForHiddenDenial is for a 403 although every setting that irsad can see allows the read.
func adviceForHiddenDenial(way ledger.Access) string {
	switch way {
	case ledger.ByCloudFront:
		return "the bucket's policy admits the distribution, so look for a Deny there, or a firewall on the distribution. " +
			"Under KMS, the key's policy must allow kms:Decrypt to cloudfront.amazonaws.com for this distribution"
	case ledger.ByACL:
		return "the bucket's own settings allow it, so look for IgnorePublicAcls in the account's or the organization's " +
			"Block Public Access, or for a Deny in the bucket policy"
	}
	return "the bucket's own settings allow it, so look for RestrictPublicBuckets in the account's or the organization's " +
		"Block Public Access, or for a Deny in the bucket policy. " +
		"While that setting is on, irsad's public statement also voids the policy's grants to other accounts"
}

package reconcile

import (
	"errors"
	"net/http"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
)

func (p *pass) needsDNSRecord() bool {
	return p.result.CloudFront != nil && p.result.CloudFront.DNSRecord != ""
}

// bucketFix is readBackFix for the causes that only a bucket has, or "".
func (p *pass) bucketFix(err error) string {
	refusal, answered := errors.AsType[*issuer.StatusError](err)
	_, inBucket := p.Host.(*Bucket)
	isDenied, way := answered && refusal.Status == http.StatusForbidden, p.ledger.Hosting.Way
	switch {
	case p.needsDNSRecord() && !isDenied && !errors.Is(err, errBehind):
		return "; add the DNS record " + p.result.CloudFront.DNSRecord + " and then apply again, or pass --wait"
	case !inBucket || !answered || p.result.Has(Failed, StepAccess):
	case refusal.Code == "InvalidArgument":
		return "; objects under SSE-KMS cannot be read anonymously, so pass --encryption sse-s3 and delete the two documents, or use --cloudfront"
	case !isDenied || way == ledger.ByOthers:
	case !p.result.Done(StepAccess):
		return "; run `irsad apply` with the permissions of `irsad render permissions --for bootstrap`"
	case way == ledger.ByCloudFront:
		return "; the bucket's policy admits the distribution, so look for a Deny there, or a firewall on the distribution. Under KMS, the key's policy must allow kms:Decrypt to cloudfront.amazonaws.com for this distribution"
	case way == ledger.ByACL:
		return "; the bucket's own settings allow it, so look for IgnorePublicAcls in the account's or the organization's Block Public Access, or for a Deny in the bucket policy"
	default:
		return "; the bucket's own settings allow it, so look for RestrictPublicBuckets in the account's or the organization's Block Public Access, or for a Deny in the bucket policy. While that setting is on, irsad's public statement also voids the policy's grants to other accounts"
	}
	return ""
}

package reconcile

import (
	"errors"
	"net/http"

	"github.com/irsad/irsad/issuer"
)

// bucketFix is readBackFix for the causes that only a bucket has, or "".
func (p *pass) bucketFix(err error) string {
	refusal, answered := errors.AsType[*issuer.StatusError](err)
	bucket, inBucket := p.Host.(*Bucket)
	switch {
	case !inBucket || !answered || p.result.Has(Failed, StepAccess):
	case refusal.Code == "InvalidArgument":
		return "; objects under SSE-KMS cannot be read anonymously, so use a bucket that allows SSE-S3"
	case refusal.Status == http.StatusForbidden && bucket.Open && p.result.Done(StepAccess):
		return "; the bucket's own settings allow it, so look for RestrictPublicBuckets in the account's or the organization's Block Public Access, or for a Deny in the bucket policy. While that setting is on, irsad's public statement also voids the policy's grants to other accounts"
	case refusal.Status == http.StatusForbidden && bucket.Open:
		return "; run `irsad apply` with the permissions of `irsad render permissions --for bootstrap`"
	}
	return ""
}

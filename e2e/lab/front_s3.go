package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/irsad/irsad/e2e/sts"
)

type s3Target struct {
	bucket, key, region string
}

type bucketHome struct {
	accountID, region string
}

func (l *Lab) homeOf(bucket string) (bucketHome, bool) {
	stored, _ := l.buckets.Load(bucket)
	home, exists := stored.(bucketHome)
	return home, exists
}

// s3Host also takes the old form, with a dash before the region.
var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3[.-]([a-z0-9-]+)\.amazonaws\.com$`)

func parseS3(host, path string) s3Target {
	var t s3Target
	if match := s3Host.FindStringSubmatch(host); match != nil {
		t = s3Target{bucket: match[1], region: match[2], key: strings.TrimPrefix(path, "/")}
	}
	if t.bucket == "" {
		t.bucket, t.key, _ = strings.Cut(t.key, "/")
	}
	return t
}

func (t s3Target) bucketARN() string { return "arn:aws:s3:::" + t.bucket }
func (t s3Target) objectARN() string { return t.bucketARN() + "/" + t.key }

// call names what it does not know "s3:Unknown", which no policy of irsad's allows.
func (t s3Target) call(r *http.Request, body []byte) Call {
	verb := map[string]string{http.MethodGet: "Get", http.MethodHead: "Get", http.MethodPut: "Put", http.MethodDelete: "Delete"}[r.Method]
	query := r.URL.Query()
	query.Del("x-id")
	call := Call{Action: "s3:Unknown", Resource: t.bucketARN()}
	switch {
	case t.key != "" && len(query) == 0:
		call.Action, call.Resource = "s3:"+verb+"Object", t.objectARN()
		if verb == "Put" && r.Header.Get("If-Match") != "" {
			call.Implied = []string{"s3:GetObject"}
		}
		if r.Header.Get("X-Amz-Acl") != "" {
			call.Implied = append(call.Implied, "s3:PutObjectAcl")
		}
	case t.key != "" && query.Has("acl"):
		call.Action, call.Resource = "s3:"+verb+"ObjectAcl", t.objectARN()
	case t.key != "" && query.Has("versionId"):
		call.Action, call.Resource = "s3:"+verb+"ObjectVersion", t.objectARN()
	case t.key != "":
	case query.Has("versions"):
		call.Action = "s3:ListBucketVersions"
	case query.Has("versioning"):
		call.Action = "s3:" + verb + "BucketVersioning"
	case query.Has("lifecycle"):
		call.Action = "s3:" + verb + "LifecycleConfiguration"
	case query.Has("acl"):
		call.Action = "s3:" + verb + "BucketAcl"
	case query.Has("ownershipControls"):
		call.Action = "s3:" + verb + "BucketOwnershipControls"
	case query.Has("encryption"):
		call.Action = "s3:" + verb + "EncryptionConfiguration"
	case len(query) == 0 && verb == "Delete":
		call.Action = "s3:DeleteBucket"
	case query.Has("policy"):
		call.Action = "s3:" + verb + "BucketPolicy"
	case query.Has("tagging"):
		call.Action = "s3:" + verb + "BucketTagging"
	case query.Has("publicAccessBlock"):
		call.Action = "s3:" + verb + "BucketPublicAccessBlock"
	case len(query) == 0 && verb == "Put":
		call.Action = "s3:CreateBucket"
		if bytes.Contains(body, []byte("<Tags>")) {
			call.Implied = []string{"s3:TagResource"}
		}
	case verb == "Get" && (len(query) == 0 || query.Has("list-type")):
		call.Action = "s3:ListBucket"
	}
	return call
}

// s3Order makes each request atomic. moto checks a write's condition and then
// writes, with no lock between.
var s3Order sync.Mutex

func (a *Account) answerS3(e *exchange, t s3Target) {
	s3Order.Lock()
	defer s3Order.Unlock()
	home, exists := a.lab.homeOf(t.bucket)
	expected := e.r.Header.Get("X-Amz-Expected-Bucket-Owner")

	switch {
	case t.bucket == "" && e.IsRead():
		e.reply(a.forward(e, a.ID))
	case e.Action == "s3:CreateBucket" && exists && home.accountID != a.ID:
		e.Refuse(e.w, http.StatusConflict, "BucketAlreadyExists", "The requested bucket name is not available.")
	case e.Action == "s3:CreateBucket" && strings.HasSuffix(t.bucket, "-an") != (e.r.Header.Get("X-Amz-Bucket-Namespace") == "account-regional"):
		e.Refuse(e.w, http.StatusBadRequest, "InvalidBucketName", "The name does not fit the namespace.")
	case e.Action == "s3:CreateBucket":
		a.createBucket(e, t, exists)
	case !exists:
		e.Refuse(e.w, http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist")
	case home.region != t.region:
		e.w.Header().Set("X-Amz-Bucket-Region", home.region)
		e.Refuse(e.w, http.StatusMovedPermanently, "PermanentRedirect", "The bucket you are attempting to access must be addressed using the specified endpoint.")
	case expected != "" && expected != home.accountID:
		e.deny("Access Denied")
	case e.Action == "s3:PutBucketPolicy" && admitsAnyone(e.body) && a.blocks(e.r.Context(), t, home, "BlockPublicPolicy", a.BlocksPublicPolicy.Load()):
		e.deny("User is not authorized to perform: s3:PutBucketPolicy because public policies are blocked by the BlockPublicPolicy block public access setting.")
	case e.r.Header.Get("X-Amz-Acl") != "" && !a.takesACLs(e.r.Context(), t, home):
		e.Refuse(e.w, http.StatusBadRequest, "AccessControlListNotSupported", "The bucket does not allow ACLs")
	case e.r.Header.Get("X-Amz-Acl") == "public-read" && a.blocks(e.r.Context(), t, home, "BlockPublicAcls", false):
		e.deny("User is not authorized to perform: s3:PutObject because public ACLs are prevented by the BlockPublicAcls block public access setting.")
	case e.r.Header.Get("Authorization") == "":
		a.answerAnonymous(e, t, home)
	default:
		// Any account may use any bucket here, so that only ExpectedBucketOwner protects.
		answer := a.forward(e, home.accountID)
		if e.Action == "s3:GetObject" && answer.Status == http.StatusNotFound && !e.may("s3:ListBucket", t.bucketARN()) {
			e.deny("Access Denied")
			return
		}
		if e.Action == "s3:DeleteBucket" && answer.Status == http.StatusNoContent {
			a.lab.buckets.Delete(t.bucket)
		}
		a.clock.stamp(e.Action, answer.Header, time.Duration(a.Skew.Load()))
		e.reply(answer)
	}
}

var anyonePrincipal = regexp.MustCompile(`"Principal":\s*(\{\s*"AWS":\s*\[?\s*)?"\*"`)

// admitsAnyone passes over a Deny, which makes no policy public.
func admitsAnyone(policy []byte) bool {
	var parsed struct{ Statement []json.RawMessage }
	if json.Unmarshal(policy, &parsed) != nil {
		return anyonePrincipal.Match(policy)
	}
	return slices.ContainsFunc(parsed.Statement, func(statement json.RawMessage) bool {
		return anyonePrincipal.Match(statement) && !denyEffect.Match(statement)
	})
}

var denyEffect = regexp.MustCompile(`"Effect":\s*"Deny"`)

const allBlocked = `<PublicAccessBlockConfiguration><BlockPublicAcls>true</BlockPublicAcls><IgnorePublicAcls>true</IgnorePublicAcls>` +
	`<BlockPublicPolicy>true</BlockPublicPolicy><RestrictPublicBuckets>true</RestrictPublicBuckets></PublicAccessBlockConfiguration>`

var creationTags = regexp.MustCompile(`<Tags>(.*)</Tags>`)

// createBucket adds the settings that AWS has put on new buckets since April 2023,
// and the tags that moto ignores.
func (a *Account) createBucket(e *exchange, t s3Target, existed bool) {
	answer := a.forward(e, a.ID)
	if home := (bucketHome{a.ID, t.region}); answer.Status == http.StatusOK && !existed {
		a.lab.buckets.Store(t.bucket, home)
		a.setting(e.r.Context(), t, home, http.MethodPut, "publicAccessBlock", allBlocked)
		a.setting(e.r.Context(), t, home, http.MethodPut, "ownershipControls", ownerEnforced)
		if tags := creationTags.FindSubmatch(e.body); tags != nil {
			a.setting(e.r.Context(), t, home, http.MethodPut, "tagging", "<Tagging><TagSet>"+string(tags[1])+"</TagSet></Tagging>")
		}
	}
	e.reply(answer)
}

// answerAnonymous looks at the policy's principals, which moto does not.
func (a *Account) answerAnonymous(e *exchange, t s3Target, home bucketHome) {
	policy := a.setting(e.r.Context(), t, home, http.MethodGet, "policy", "")
	byPolicy := sts.AllowsAnyone(policy, e.Action, e.Resource) && !a.blocks(e.r.Context(), t, home, "RestrictPublicBuckets", a.RestrictsPublicBuckets.Load())
	if !byPolicy && (e.Action != "s3:GetObject" || !a.isPublicByACL(e.r.Context(), t, home)) {
		e.deny("Access Denied")
		return
	}
	switch answer := a.asOwner(e.r.Context(), home, e.r.Method, "/"+t.bucket+"/"+t.key, string(e.body)); {
	case answer.Status == http.StatusNotFound:
		e.deny("Access Denied")
	case isUnderKMS(answer):
		e.Refuse(e.w, http.StatusBadRequest, "InvalidArgument", "Requests specifying Server Side Encryption with AWS KMS managed keys require AWS Signature Version 4.")
	default:
		e.reply(answer)
	}
}

func (a *Account) blocks(ctx context.Context, t s3Target, home bucketHome, setting string, onAccount bool) bool {
	block := a.setting(ctx, t, home, http.MethodGet, "publicAccessBlock", "")
	return onAccount || strings.Contains(strings.ToLower(block), strings.ToLower("<"+setting+">true"))
}

// setting reads or writes a part of a bucket's configuration in moto.
func (a *Account) setting(ctx context.Context, t s3Target, home bucketHome, method, name, body string) string {
	return a.asOwner(ctx, home, method, "/"+t.bucket+"?"+name, body).Body
}

func (a *Account) asOwner(ctx context.Context, home bucketHome, method, uri, body string) Answer {
	header := http.Header{
		"Authorization": {"AWS4-HMAC-SHA256 Credential=" + adminKey + "/20260101/" + home.region + "/s3/aws4_request, SignedHeaders=host, Signature=0"},
		"Content-Type":  {"application/xml"},
	}
	return a.lab.toMoto(ctx, home.accountID, method, "s3."+home.region+".amazonaws.com", uri, header, []byte(body))
}

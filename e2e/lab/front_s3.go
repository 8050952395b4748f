package lab

import (
	"bytes"
	"context"
	"net/http"
	"regexp"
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

var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3\.([a-z0-9-]+)\.amazonaws\.com$`)

func parseS3(r *http.Request) s3Target {
	var t s3Target
	if match := s3Host.FindStringSubmatch(r.Host); match != nil {
		t = s3Target{bucket: match[1], region: match[2], key: strings.TrimPrefix(r.URL.Path, "/")}
	}
	if t.bucket == "" {
		t.bucket, t.key, _ = strings.Cut(t.key, "/")
	}
	return t
}

func (t s3Target) bucketARN() string { return "arn:aws:s3:::" + t.bucket }

// call names what it does not know "s3:Unknown", which no policy of irsad's allows.
func (t s3Target) call(r *http.Request, body []byte) Call {
	verb := map[string]string{http.MethodGet: "Get", http.MethodHead: "Get", http.MethodPut: "Put", http.MethodDelete: "Delete"}[r.Method]
	query := r.URL.Query()
	query.Del("x-id")
	call := Call{Action: "s3:Unknown", Resource: t.bucketARN()}
	switch {
	case t.key != "" && len(query) == 0:
		call.Action, call.Resource = "s3:"+verb+"Object", call.Resource+"/"+t.key
		if verb == "Put" && r.Header.Get("If-Match") != "" {
			call.Implied = []string{"s3:GetObject"}
		}
	case t.key != "":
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
	stored, exists := a.lab.buckets.Load(t.bucket)
	home, _ := stored.(bucketHome)
	expected := e.r.Header.Get("X-Amz-Expected-Bucket-Owner")

	switch {
	case t.bucket == "" && e.IsRead():
		e.reply(a.forward(e, a.ID))
	case e.Action == "s3:CreateBucket" && exists && home.accountID != a.ID:
		e.Refuse(e.w, http.StatusConflict, "BucketAlreadyExists", "The requested bucket name is not available.")
	case e.Action == "s3:CreateBucket":
		a.createBucket(e, t, exists)
	case !exists:
		e.Refuse(e.w, http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist")
	case home.region != t.region:
		e.w.Header().Set("X-Amz-Bucket-Region", home.region)
		e.Refuse(e.w, http.StatusMovedPermanently, "PermanentRedirect", "The bucket you are attempting to access must be addressed using the specified endpoint.")
	case expected != "" && expected != home.accountID:
		e.deny("Access Denied")
	case e.Action == "s3:PutBucketPolicy" && anyonePrincipal.Match(e.body) && a.blocks(e.r.Context(), t, home, "BlockPublicPolicy", a.BlocksPublicPolicy.Load()):
		e.deny("User is not authorized to perform: s3:PutBucketPolicy because public policies are blocked by the BlockPublicPolicy block public access setting.")
	case e.r.Header.Get("X-Amz-Acl") != "":
		e.Refuse(e.w, http.StatusBadRequest, "AccessControlListNotSupported", "The bucket does not allow ACLs")
	case e.r.Header.Get("Authorization") == "":
		a.answerAnonymous(e, t, home)
	default:
		// Any account may use any bucket here, so that only ExpectedBucketOwner protects.
		answer := a.forward(e, home.accountID)
		if e.Action == "s3:GetObject" && answer.Status == http.StatusNotFound && !e.may("s3:ListBucket", t.bucketARN()) {
			e.deny("Access Denied")
			return
		}
		a.clock.stamp(e.Action, answer.Header, time.Duration(a.Skew.Load()))
		e.reply(answer)
	}
}

var anyonePrincipal = regexp.MustCompile(`"Principal":\s*(\{\s*"AWS":\s*\[?\s*)?"\*"`)

const allBlocked = `<PublicAccessBlockConfiguration><BlockPublicAcls>true</BlockPublicAcls><IgnorePublicAcls>true</IgnorePublicAcls>` +
	`<BlockPublicPolicy>true</BlockPublicPolicy><RestrictPublicBuckets>true</RestrictPublicBuckets></PublicAccessBlockConfiguration>`

var creationTags = regexp.MustCompile(`<Tags>(.*)</Tags>`)

// createBucket adds the blocks that AWS has put on new buckets since April 2023,
// and the tags that moto ignores.
func (a *Account) createBucket(e *exchange, t s3Target, existed bool) {
	answer := a.forward(e, a.ID)
	if home := (bucketHome{a.ID, t.region}); answer.Status == http.StatusOK && !existed {
		a.lab.buckets.Store(t.bucket, home)
		a.setting(e.r.Context(), t, home, http.MethodPut, "publicAccessBlock", allBlocked)
		if tags := creationTags.FindSubmatch(e.body); tags != nil {
			a.setting(e.r.Context(), t, home, http.MethodPut, "tagging", "<Tagging><TagSet>"+string(tags[1])+"</TagSet></Tagging>")
		}
	}
	e.reply(answer)
}

// answerAnonymous looks at the policy's principals, which moto does not.
func (a *Account) answerAnonymous(e *exchange, t s3Target, home bucketHome) {
	policy := a.setting(e.r.Context(), t, home, http.MethodGet, "policy", "")
	if !sts.AllowsAnyone(policy, e.Action, e.Resource) || a.blocks(e.r.Context(), t, home, "RestrictPublicBuckets", a.RestrictsPublicBuckets.Load()) {
		e.deny("Access Denied")
		return
	}
	if answer := a.forward(e, home.accountID); answer.Status != http.StatusNotFound {
		e.reply(answer)
		return
	}
	e.deny("Access Denied")
}

func (a *Account) blocks(ctx context.Context, t s3Target, home bucketHome, setting string, onAccount bool) bool {
	block := a.setting(ctx, t, home, http.MethodGet, "publicAccessBlock", "")
	return onAccount || strings.Contains(strings.ToLower(block), strings.ToLower("<"+setting+">true"))
}

// setting reads or writes a part of a bucket's configuration in moto.
func (a *Account) setting(ctx context.Context, t s3Target, home bucketHome, method, name, body string) string {
	header := http.Header{
		"Authorization": {"AWS4-HMAC-SHA256 Credential=" + adminKey + "/20260101/" + home.region + "/s3/aws4_request, SignedHeaders=host, Signature=0"},
		"Content-Type":  {"application/xml"},
	}
	return a.lab.toMoto(ctx, home.accountID, method, "s3."+home.region+".amazonaws.com", "/"+t.bucket+"?"+name, header, []byte(body)).Body
}

package s3

import (
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

var testBucket = Bucket{
	Name: "b", Prefix: "p", Partition: "aws-cn", Issuer: testkeys.Must(issuer.New("https://oidc.example.com/p", "keys.json")),
}

// The Sid is part of what a bucket stores, so it is spelled out here.
const ownJSON = `{"Sid":"IrsadIssuer84a0701834d149de","Effect":"Allow","Principal":"*","Action":["s3:GetObject"],` +
	`"Resource":["arn:aws-cn:s3:::b/p/.well-known/openid-configuration","arn:aws-cn:s3:::b/p/keys.json"]}`

func policyOf(statement string) bucketPolicy {
	return testkeys.Must(parseBucketPolicy(`{"Statement":[` + statement + `]}`))
}

func TestMergeKeepsWhatOthersWrote(t *testing.T) {
	const theirs = `{"Effect":"Deny","Principal":{"Service":"x"},"NotAction":"s3:Get*","Resource":"<&>\u00e9東","Future":1.50}`
	widened := strings.Replace(ownJSON, "keys.json", "*", 1)
	const header = `{"Version":"2008-10-17","Id":"x","Statement":`
	for before, after := range map[string]string{
		header + theirs + `}`:                            header + `[` + theirs + `,` + ownJSON + `]}`,
		`{"Statement":[` + widened + `,` + theirs + `]}`: `{"Statement":[` + ownJSON + `,` + theirs + `]}`,
	} {
		if got, err := testkeys.Must(parseBucketPolicy(before)).with(testBucket.ownStatement()).document(); got != after {
			t.Errorf("got  %s, %v\nwant %s", got, err, after)
		}
	}
	nearlyFull := policyOf(`{"Sid":"` + strings.Repeat("a", 20400) + `"}`)
	if _, err := nearlyFull.with(testBucket.ownStatement()).document(); err == nil || !strings.Contains(err.Error(), "20 KB") {
		t.Errorf("past the size limit: got %v", err)
	}
	if _, err := parseBucketPolicy(`{"Statement":[],"Unknown":1}`); err == nil {
		t.Error("a member that a write would lose was taken")
	}
}

func TestOwnStatementIsComparedByMeaning(t *testing.T) {
	for edit, same := range map[[2]string]bool{
		{`"*"`, `{"AWS":["*"]}`}:                           true,
		{`["s3:GetObject"]`, `"s3:GetObject"`}:             true,
		{`"*"`, `{"AWS":"arn:aws:iam::1:root"}`}:           false,
		{`"s3:GetObject"`, `"s3:*"`}:                       false,
		{`keys.json"`, `keys.json","other"`}:               false,
		{`"Allow"`, `"Deny"`}:                              false,
		{`"Allow"`, `"Allow","Condition":{"a":{"b":"c"}}`}: false,
	} {
		if got := policyOf(strings.Replace(ownJSON, edit[0], edit[1], 1)).contains(testBucket.ownStatement()); got != same {
			t.Errorf("with %s: got %t", edit[1], got)
		}
	}
}

func TestWhichStatementsArePublic(t *testing.T) {
	const anyone = `"Effect":"Allow","Principal":"*"`
	for statement, public := range map[string]bool{
		anyone: true,
		`"Effect":"Allow","Principal":{"AWS":["1","*"]}`:                                            true,
		`"Effect":"Allow","NotPrincipal":{"AWS":"1"}`:                                               true,
		anyone + `,"Condition":{"Bool":{"aws:SecureTransport":true}}`:                               true,
		anyone + `,"Condition":{"StringNotEquals":{"aws:SourceVpce":"vpce-1"}}`:                     true,
		anyone + `,"Condition":{"StringEqualsIfExists":{"aws:SourceVpce":"vpce-1"}}`:                true,
		anyone + `,"Condition":{"StringLike":{"aws:SourceVpc":"vpc-*"}}`:                            true,
		anyone + `,"Condition":{"IpAddress":{"aws:SourceIp":["10.0.0.0/8","0.0.0.0/0"]}}`:           true,
		anyone + `,"Condition":{"ArnLike":{"aws:PrincipalArn":"arn:aws:iam::*:role/a"}}`:            true,
		anyone + `,"Condition":{"ArnLike":{"aws:PrincipalArn":"arn:aws:iam::111122223333:role/*"}}`: false,
		anyone + `,"Condition":{"StringEquals":{"aws:PrincipalOrgID":"o-1"}}`:                       false,
		anyone + `,"Sid":"IrsadIssuerOfAnotherCluster"`:                                             false,
		`"Effect":"Deny","Principal":"*"`:                                                           false,
		`"Effect":"Allow","Principal":{"Service":"cloudfront.amazonaws.com"}`:                       false,
	} {
		if got := policyOf("{" + statement + "}").foreignPublicStatements(); (len(got) > 0) != public {
			t.Errorf("%s: got %v", statement, got)
		}
	}
}

func TestWhoCanWriteTheDocuments(t *testing.T) {
	for grant, writable := range map[string]bool{
		`"Action":"S3:*","Resource":"arn:aws-cn:s3:::b/*"`:                 true,
		`"NotAction":"s3:Delete*","NotResource":"arn:aws-cn:s3:::b/x"`:     true,
		`"Action":"s3:PutObject","Resource":"arn:aws-cn:s3:::b/uploads/*"`: false,
		`"Action":"s3:Get*","Resource":"*"`:                                false,
	} {
		if _, got := policyOf(`{"Effect":"Allow","Principal":"*",` + grant + `}`).letsAnyoneWrite(testBucket.documentARNs()); got != writable {
			t.Errorf("%s: got %t", grant, got)
		}
	}
}

func TestStatementForCloudFrontNamesOneDistribution(t *testing.T) {
	private := testBucket
	private.DistributionARN = "arn:aws:cloudfront::111122223333:distribution/E1"
	want := strings.NewReplacer(
		`"*"`, `{"Service":"cloudfront.amazonaws.com"}`,
		`]}`, `],"Condition":{"StringEquals":{"AWS:SourceArn":"`+private.DistributionARN+`"}}}`,
	).Replace(ownJSON)
	if got := string(private.ownStatement().Raw); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !policyOf(want).contains(private.ownStatement()) || policyOf(strings.Replace(want, "E1", "E2", 1)).contains(private.ownStatement()) {
		t.Error("the statement is not recognised by its distribution")
	}
}

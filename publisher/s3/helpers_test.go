package s3

import (
	"fmt"
	"path"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/publishertest"
)

const (
	bucketName = "oidc"
	testRegion = "eu-west-1"
	// ledgerPath is where a ledger would be, below an issuer's prefix. The Driver keeps the real one in memory.
	ledgerPath = ".irsad/ledger.json"
)

var testKeys = publishertest.NewKeys()

// A bucketTest is one issuer in a fakeS3.
type bucketTest struct {
	*publishertest.Driver
	*fakeS3
	t    *testing.T
	host *Publisher
}

// inBucket runs a subtest for the issuer "prod" in a bucket, or with no bucket yet if that is nil.
// The subtest runs in a synctest bubble, so that the pause after each write of the policy takes no time.
func inBucket(t *testing.T, name string, bucket *fakeBucket, run func(*bucketTest)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { run(newBucketTest(t, &fakeS3{bucket: bucket}, "prod")) })
	})
}

func newBucketTest(t *testing.T, fake *fakeS3, prefix string) *bucketTest {
	t.Helper()
	options := []func(*middleware.Stack) error{fake.intercept}
	client := awss3.New(awss3.Options{Region: testRegion, APIOptions: options})
	iss := testkeys.Must(issuer.New("https://"+bucketName+".s3."+testRegion+".amazonaws.com/"+prefix, "keys.json"))
	host := &Publisher{
		Bucket: Bucket{Client: client, Name: bucketName, Prefix: prefix, Partition: "aws", Issuer: iss, LedgerKey: path.Join(prefix, ledgerPath)},
		CDN:    CDN{Client: cloudfront.New(cloudfront.Options{Region: testRegion, APIOptions: options})},
		Memory: &Memory{},
		Document: func(key string, exposure s3store.Exposure) store.Document {
			return s3store.Object{Client: client, Bucket: bucketName, Key: key, Exposure: exposure}
		},
	}
	driver := publishertest.NewDriver(t, publishertest.Host{
		Publisher: host, Issuer: iss, Storage: prefixStorage{fake: fake, prefix: prefix},
		Get: func(name string) []byte { return fake.getAnonymously(path.Join(prefix, name)) },
	})
	return &bucketTest{Driver: driver, fakeS3: fake, t: t, host: host}
}

// A prefixStorage is the publishertest.Storage of the objects below a prefix.
type prefixStorage struct {
	fake   *fakeS3
	prefix string
}

func (s prefixStorage) Read(name string) ([]byte, error) {
	if s.fake.bucket == nil {
		return nil, nil
	}
	return s.fake.bucket.objects[path.Join(s.prefix, name)].data, nil
}

// Write creates a missing bucket as another irsad would.
func (s prefixStorage) Write(name string, data []byte) error {
	if s.fake.bucket == nil {
		s.fake.bucket = irsadsBucket()
	}
	s.fake.bucket.objects[path.Join(s.prefix, name)] = fakeObject{data: data}
	return nil
}

func (s prefixStorage) Delete(name string) error {
	delete(s.fake.bucket.objects, path.Join(s.prefix, name))
	return nil
}

func (s prefixStorage) Version() (string, error) { return fmt.Sprint(s.fake.writes), nil }

func (b *bucketTest) wantBlocks(want []string) {
	b.t.Helper()
	if !slices.Equal(b.bucket.blocks, want) {
		b.t.Errorf("Block Public Access has %q on, want %q", b.bucket.blocks, want)
	}
}

func (b *bucketTest) wantPolicy(want string) {
	b.t.Helper()
	if b.bucket.policy != want {
		b.t.Errorf("the bucket's policy is\n%s\nwant\n%s", b.bucket.policy, want)
	}
}

// wantRefusal checks that a pass fails in a step and writes nothing. It returns the step's error.
func (b *bucketTest) wantRefusal(step plan.StepName) (err error) {
	b.t.Helper()
	b.WantNoWrite(func() {
		report := b.Apply(testKeys)
		b.WantStatus(report, step, plan.Failed)
		err = report.Step(step).Err
	})
	return err
}

func (b *bucketTest) mustDestroy() plan.Report {
	b.t.Helper()
	return b.MustSucceed(b.Destroy(plan.NewRecorder(nil), publisher.TeardownOptions{}))
}

// policyWith returns a policy in the form in which irsad writes one.
func policyWith(statements string) string {
	return `{"Version":"2012-10-17","Id":"theirs","Statement":[` + statements + `]}`
}

// publicStatement returns someone else's statement that allows anyone an action on the keys that match pattern.
func publicStatement(action, pattern string) string {
	return `{"Effect":"Allow","Principal":"*","Action":"` + action + `","Resource":["arn:aws:s3:::` + bucketName + `/` + pattern + `"]}`
}

package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

func servedBy(t *testing.T, handler http.HandlerFunc) Bucket {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	served := testBucket
	served.Client = awss3.New(awss3.Options{Region: "us-east-1", BaseEndpoint: &server.URL, UsePathStyle: true})
	return served
}

// In us-east-1, CreateBucket also answers 200 for a bucket that the account has.
func TestCreateDoesNotClaimABucketWithOthersTags(t *testing.T) {
	for tagSet, want := range map[string]error{"": nil, "<Tag><Key>team</Key><Value>data</Value></Tag>": ErrExists} {
		var isTagged atomic.Bool
		err := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				fmt.Fprintf(w, "<Tagging><TagSet>%s</TagSet></Tagging>", tagSet)
			} else if r.URL.Query().Has("tagging") {
				isTagged.Store(true)
			}
		}).Create(t.Context())
		if !errors.Is(err, want) || isTagged.Load() != (want == nil) {
			t.Errorf("with the tags %q: got %v, and tagged is %t", tagSet, err, isTagged.Load())
		}
	}
}

func TestACLsAreAwaitedOnlyJustAfterTheyWereAllowed(t *testing.T) {
	for _, errorXML := range []string{
		"<Code>AccessControlListNotSupported</Code>",
		"<Code>AccessDenied</Code><Message>public ACLs are blocked by the BlockPublicAcls block public access setting</Message>",
	} {
		for _, enables := range []bool{true, false} {
			var puts atomic.Int32
			err := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Has("acl") && puts.Add(1) == 1 {
					http.Error(w, "<Error>"+errorXML+"</Error>", http.StatusBadRequest)
				}
			}).ApplyAccess(t.Context(), Access{EnableACLs: enables, Grant: []string{"keys.json"}})
			if (err == nil) != enables {
				t.Errorf("%s, after enabling is %t: got %v", errorXML, enables, err)
			}
		}
	}
}

func TestRetryUntilPropagatedReturnsTheLastRefusalAfterEightSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := &smithy.GenericAPIError{Code: "AccessControlListNotSupported"}
		began := time.Now()
		err := Access{EnableACLs: true}.RetryUntilPropagated(t.Context(), func(context.Context) error { return refusal })
		if took := time.Since(began); !errors.Is(err, refusal) || took.Round(time.Second) != 8*time.Second {
			t.Errorf("got %v after %s", err, took)
		}
	})
}

func TestRetryUntilPropagatedDoesNotReportSuccessForAWriteThatNeverRan(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (Access{}).RetryUntilPropagated(ctx, func(ctx context.Context) error { return ctx.Err() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

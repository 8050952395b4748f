package policy

import "errors"

// A Role is the job that a set of credentials does.
type Role string

const (
	// Bootstrap makes everything from nothing, and repairs anything.
	Bootstrap Role = "bootstrap"
	// Daemon keeps keys and provider current. It cannot change a bucket's
	// policy, with which it could read all else in a shared bucket.
	Daemon Role = "daemon"
)

// Needs describes what the settings make irsad do in AWS.
type Needs struct {
	Partition string
	// Bucket is the one that holds the documents, or "".
	Bucket string
	// Objects are all that irsad reads and writes, in any bucket.
	Objects []Object
	// OpensBucket is whether irsad makes the documents public.
	OpensBucket bool
	// ProviderARN is "" if irsad leaves IAM alone.
	ProviderARN string
	// SetsThumbprints is whether irsad ever sends a thumbprint.
	SetsThumbprints bool
}

// An Object is a place in S3.
type Object struct {
	Bucket, Key string
}

type grant struct {
	Sid      string
	Effect   string
	Action   []string
	Resource []string
}

// Permissions returns the least identity policy for a role.
func Permissions(role Role, needs Needs) ([]byte, error) {
	var grants []grant
	allow := func(sid string, actions []string, resources ...string) {
		if len(actions) > 0 && len(resources) > 0 {
			grants = append(grants, grant{Sid: sid, Effect: "Allow", Action: actions, Resource: resources})
		}
	}
	s3ARN := "arn:" + needs.Partition + ":s3:::"

	var objects, buckets []string
	for _, object := range needs.Objects {
		objects = append(objects, s3ARN+object.Bucket+"/"+object.Key)
		if bucket := s3ARN + object.Bucket; len(buckets) == 0 || buckets[len(buckets)-1] != bucket {
			buckets = append(buckets, bucket)
		}
	}
	allow("IrsadObjects", []string{"s3:GetObject", "s3:PutObject"}, objects...)
	// Without it, S3 answers 403 for an object that does not exist yet.
	allow("IrsadTellMissingFromDenied", []string{"s3:ListBucket"}, buckets...)
	if needs.Bucket != "" {
		allow("IrsadBucket", bucketActions(role, needs), s3ARN+needs.Bucket)
	}
	if needs.ProviderARN != "" {
		allow("IrsadProvider", providerActions(needs), needs.ProviderARN)
	}
	if len(grants) == 0 {
		return nil, errors.New("with these settings irsad needs no AWS permission, and IAM takes no empty policy; attach none")
	}
	return document(grants), nil
}

func bucketActions(role Role, needs Needs) []string {
	var actions []string
	if needs.OpensBucket {
		actions = append(actions, "s3:GetBucketPolicy", "s3:GetBucketPublicAccessBlock")
	}
	if role == Bootstrap {
		actions = append(actions, "s3:CreateBucket", "s3:TagResource", "s3:GetBucketTagging", "s3:PutBucketTagging")
		if needs.OpensBucket {
			actions = append(actions, "s3:PutBucketPolicy", "s3:PutBucketPublicAccessBlock")
		}
	}
	return actions
}

// providerActions let a daemon make its one provider again, as it can change that one at will anyway.
func providerActions(needs Needs) []string {
	actions := []string{"iam:GetOpenIDConnectProvider", "iam:AddClientIDToOpenIDConnectProvider"}
	if needs.SetsThumbprints {
		actions = append(actions, "iam:UpdateOpenIDConnectProviderThumbprint")
	}
	return append(actions, "iam:CreateOpenIDConnectProvider", "iam:TagOpenIDConnectProvider")
}

package s3

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/internal/rewrite"
)

// ErrBlocked means that Block Public Access is in the way, on a bucket that
// irsad did not create, and that there was no consent to relax it.
var ErrBlocked = errors.New("public access is blocked")

// ErrRewritten means that another program replaces the bucket's whole policy, time and again.
var ErrRewritten = errors.New("a statement of irsad's would be lost within minutes")

// ErrWildcard means that there was no consent to a statement for Siblings, in a bucket that may hold other things.
var ErrWildcard = errors.New("could open objects that are not irsad's")

// An Access is a change to who can read the documents.
type Access struct {
	// Unblock and Block name the Block Public Access settings to turn off, and on.
	Unblock, Block []string
	// Statement is the Sid of the bucket-policy statement to add or mend, and Withdraw that of the one to remove.
	Statement, Withdraw string
	// Supersedes are the Sids of irsad's statements for these documents under a former URL. They go as Statement comes.
	Supersedes []string
	EnableACLs bool
	// Grant are the keys of objects that get a public ACL.
	Grant []string

	// ShowsSource is no change, but what [Bucket.PlanAccess] saw: the policy lets anyone, or a distribution, read SourceKey.
	ShowsSource bool
}

// IsEmpty reports whether there is nothing to do.
func (a Access) IsEmpty() bool {
	return len(a.Unblock)+len(a.Block)+len(a.Grant) == 0 && a.Statement+a.Withdraw == "" && !a.EnableACLs
}

// NewBucketAccess returns the Access for a bucket that [Bucket.Create] is about to make.
func (b Bucket) NewBucketAccess() Access {
	switch {
	case b.ByACL:
		return Access{Unblock: []string{blockPublicACLs, ignorePublicACLs}, EnableACLs: true}
	case b.DistributionARN != "":
		return Access{Statement: b.sid()}
	}
	return Access{Unblock: []string{blockPublicPolicy, restrictPublicBuckets}, Statement: b.sid()}
}

// PlanAccess reads the bucket's settings and changes nothing. consent allows
// relaxing Block Public Access on a bucket that irsad did not create.
func (b Bucket) PlanAccess(ctx context.Context, consent bool) (access Access, err error) {
	policy, err := b.readPolicy(ctx)
	if err != nil {
		return Access{}, err
	}
	block, err := b.readBlock(ctx)
	if err != nil {
		return Access{}, err
	}
	if err := b.checkNoPublicWrite(policy); err != nil {
		return Access{}, err
	}
	switch {
	case b.ByACL:
		access, err = b.planACL(ctx, block)
	case policy.isUnsupported:
		err = fmt.Errorf("the store of the bucket %s has no bucket policies; pass --public-by acl, or make the documents readable yourself and pass --public-by none", b.Name)
	case b.DistributionARN != "":
		access, err = b.planPrivate(ctx, policy, block)
	default:
		access, err = b.planPublic(policy, block)
	}
	if access.Statement != "" {
		access.Supersedes = b.formerSids(policy)
	}
	if err == nil {
		err = b.checkMayChange(ctx, access, consent)
	}
	if err != nil {
		return Access{}, err
	}
	access.ShowsSource = b.showsSource(policy)
	return access, nil
}

func (b Bucket) planPublic(policy bucketPolicy, block blocks) (access Access, err error) {
	if !policy.holds(b.statement()) {
		access.Statement, access.Unblock = b.sid(), block.on(blockPublicPolicy)
	}
	restricts := block.on(restrictPublicBuckets)
	if dormant := policy.foreignPublicStatements(); len(restricts) > 0 && len(dormant) > 0 {
		return access, fmt.Errorf("%s on the bucket %s blocks anonymous reads, but it is also all that holds back these public statements of its policy: %s; remove them, or use another bucket",
			restrictPublicBuckets, b.Name, strings.Join(dormant, ", "))
	}
	access.Unblock = append(access.Unblock, restricts...)
	return access, nil
}

// planPrivate turns the blocks on only in irsad's own bucket, and only where nothing else there is public.
func (b Bucket) planPrivate(ctx context.Context, policy bucketPolicy, block blocks) (access Access, err error) {
	if !policy.holds(b.statement()) {
		access.Statement = b.sid()
	}
	off := block.off(blockPublicPolicy, restrictPublicBuckets, blockPublicACLs, ignorePublicACLs)
	if len(off) == 0 || slices.ContainsFunc(policy.without(append(b.formerSids(policy), b.sid())...).parsed, statement.isPublic) {
		return access, nil
	}
	if tags, err := b.readTags(ctx); err != nil || !tags.createdByIrsad {
		return access, err
	}
	noACLs, err := b.disablesACLs(ctx)
	if noACLs {
		access.Block = off
	}
	return access, err
}

func (b Bucket) checkMayChange(ctx context.Context, access Access, consent bool) error {
	obstacles := access.Unblock
	if access.EnableACLs {
		obstacles = append(slices.Clone(obstacles), "BucketOwnerEnforced")
	}
	if access.Statement == "" && (len(obstacles) == 0 || consent) {
		return nil
	}
	switch tags, err := b.readTags(ctx); {
	case hasCode(err, "AccessDenied") && (len(obstacles) == 0 && b.Siblings == "" || consent):
	case err != nil:
		return err
	case len(tags.clusters) > 0 && access.Statement != "":
		return fmt.Errorf("the bucket %s is Cluster API's, which rewrites its whole policy at each reconcile, so %w", b.Name, ErrRewritten)
	case b.Siblings != "" && access.Statement != "" && !consent && !tags.createdByIrsad:
		return fmt.Errorf("irsad did not create the bucket %s, and a fleet's statement %w: any that match %s", b.Name, ErrWildcard, strings.Join(b.readableARNs(), " or "))
	case len(obstacles) > 0 && !consent && !tags.createdByIrsad:
		return fmt.Errorf("%w: the bucket %s has %s on (Block Public Access), and irsad did not create it", ErrBlocked, b.Name, strings.Join(obstacles, " and "))
	}
	return nil
}

// ApplyAccess makes the changes. With a statement, write the documents first,
// so that no older object of the same name is ever public.
func (b Bucket) ApplyAccess(ctx context.Context, access Access) error {
	err := b.setBlocks(ctx, access.Unblock, false)
	if err == nil {
		err = b.applyACL(ctx, access)
	}
	if err == nil && access.Statement+access.Withdraw != "" {
		err = access.Outlast(ctx, func(ctx context.Context) error { return b.writePolicy(ctx, access) })
	}
	if err == nil {
		err = b.setBlocks(ctx, access.Block, true)
	}
	return err
}

// writePolicy reads the policy back, since S3 has no conditional write for it and another writer may drop the change.
func (b Bucket) writePolicy(ctx context.Context, access Access) error {
	err := rewrite.UntilKept(ctx, func(ctx context.Context) (bool, error) {
		policy, err := b.readPolicy(ctx)
		if err != nil || b.hasChange(policy, access) {
			return false, err
		}
		return true, b.mergePolicy(ctx, policy, access)
	})
	if errors.Is(err, rewrite.ErrOverwritten) {
		return fmt.Errorf("write the policy of the bucket %s: %w", b.Name, err)
	}
	return err
}

func (b Bucket) hasChange(policy bucketPolicy, access Access) bool {
	if access.Withdraw != "" {
		return !policy.hasAny(b.sid())
	}
	return policy.holds(b.statement()) && !policy.hasAny(access.Supersedes...)
}

func (b Bucket) mergePolicy(ctx context.Context, policy bucketPolicy, access Access) (err error) {
	var merged string
	switch rest := policy.without(b.sid()); {
	case access.Withdraw == "":
		merged, err = policy.without(access.Supersedes...).with(b.statement())
	case len(rest.Statement) > 0:
		merged, err = rest.encode()
	default:
		if _, err := b.Client.DeleteBucketPolicy(ctx, &awss3.DeleteBucketPolicyInput{Bucket: &b.Name}); err != nil {
			return fmt.Errorf("delete the policy of the bucket %s: %w", b.Name, err)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("the policy of the bucket %s %w", b.Name, err)
	}
	_, err = b.Client.PutBucketPolicy(ctx, &awss3.PutBucketPolicyInput{Bucket: &b.Name, Policy: &merged})
	if isBlockedBy(err, blockPublicPolicy) && b.DistributionARN == "" && access.Withdraw == "" {
		return fmt.Errorf("%s is off on the bucket %s, so it is the account's or the organization's Block Public Access that refuses the policy (%w); have it lifted, or keep the bucket private behind a CDN (--cloudfront, or --public-by none --issuer-url URL), or serve with --listen",
			blockPublicPolicy, b.Name, err)
	}
	if err != nil {
		return fmt.Errorf("write the policy of the bucket %s: %w", b.Name, err)
	}
	return nil
}

func (b Bucket) readPolicy(ctx context.Context) (bucketPolicy, error) {
	out, err := b.Client.GetBucketPolicy(ctx, &awss3.GetBucketPolicyInput{Bucket: &b.Name})
	if hasCode(err, "NoSuchBucketPolicy", "NotImplemented") {
		return bucketPolicy{Version: "2012-10-17", isUnsupported: hasCode(err, "NotImplemented")}, nil
	}
	if err != nil {
		return bucketPolicy{}, fmt.Errorf("read the policy of the bucket %s: %w", b.Name, err)
	}
	policy, err := parsePolicy(aws.ToString(out.Policy))
	if err != nil {
		return bucketPolicy{}, fmt.Errorf("the policy of the bucket %s has a form that irsad cannot merge into (%w); add the statement yourself, and pass --public-by none", b.Name, err)
	}
	return policy, nil
}

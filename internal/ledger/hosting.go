package ledger

import "github.com/irsad/irsad/internal/lists"

// A Place is where the issuer's documents are hosted: one of the constants, or s3://BUCKET/PREFIX.
// It is "" in a ledger from before format 4.
type Place string

// The places other than a bucket.
const (
	// OnServer means that irsad serves the documents itself.
	OnServer Place = "server"
	// InFolder does not name the folder, because its path may differ from one machine to the next.
	InFolder Place = "folder"
	// Elsewhere means that someone other than irsad hosts the documents.
	Elsewhere Place = "elsewhere"
)

// An Access is how the documents in a bucket are made publicly readable.
type Access string

// The values of Access.
const (
	// ByPolicy is a statement in the bucket policy. It is the zero value because ledgers of versions 1 and 2 knew no other way.
	ByPolicy     Access = ""
	ByACL        Access = "acl"
	ByCloudFront Access = "cloudfront"
	// Unmanaged means that irsad leaves access to the bucket alone.
	Unmanaged Access = "none"
)

// Hosting is what a process must know to write the documents as the previous process did,
// and what a teardown must know to remove no more than irsad added.
type Hosting struct {
	Access Access `json:"way"`
	// Adopted is whether the documents existed before irsad. If so, irsad never deletes them.
	Adopted bool `json:"adopted"`
	// Distribution is the ID of the CloudFront distribution that caches the documents. It belongs to irsad only if Access is ByCloudFront.
	Distribution string `json:"distribution"`
	// Unblocked lists the Block Public Access settings that irsad turned off for its statement in the bucket policy.
	Unblocked []string       `json:"unblocked"`
	Place     Place          `json:"place"`
	Unknown   unknownMembers `json:",embed"`
}

// WithUnblocked records Block Public Access settings. Call it before they are turned off, so that a teardown can always restore them.
func (h Hosting) WithUnblocked(settings []string) Hosting {
	h.Unblocked = lists.SortedUnion(h.Unblocked, settings)
	return h
}

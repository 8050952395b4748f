package ledger

import "github.com/irsad/irsad/internal/lists"

// A Place is where the documents are: one of the constants, or s3://BUCKET/PREFIX. It is "" in a ledger from before format 4.
type Place string

// The places that have no address of their own. A folder's path may differ from one machine to the next.
const (
	OnServer  Place = "server"
	InFolder  Place = "folder"
	Elsewhere Place = "elsewhere"
)

// A Way is how documents in a bucket become readable.
type Way string

// The ways. The first is what ledgers of versions 1 and 2 mean.
const (
	ByPolicy     Way = ""
	ByACL        Way = "acl"
	ByCloudFront Way = "cloudfront"
	ByOthers     Way = "none"
)

// Hosting is what a process must know to write the documents as the last one
// did, and to take away no more than irsad added.
type Hosting struct {
	Way Way `json:"way"`
	// Adopted documents were there before irsad, and are never deleted.
	Adopted bool `json:"adopted"`
	// Distribution is the ID of the one that caches them. It is irsad's own only with ByCloudFront.
	Distribution string `json:"distribution"`
	// Unblocked are the Block Public Access settings that irsad turned off for its statement.
	Unblocked []string `json:"unblocked"`
	Place     Place    `json:"place"`
	Unknown   unknown  `json:",embed"`
}

// WithUnblocked records settings before they are turned off.
func (h Hosting) WithUnblocked(settings []string) Hosting {
	h.Unblocked = lists.SortedUnion(h.Unblocked, settings)
	return h
}

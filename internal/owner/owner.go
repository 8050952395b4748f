// Package owner names the marks that tell what irsad made from what it must leave alone.
package owner

// Managed is the AWS tag and the Kubernetes label on all that irsad may change.
const Managed = "irsad.dev/managed"

// The values of Managed. What was adopted may be changed, but never deleted.
const (
	Created = "created"
	Adopted = "adopted"
)

// Tags and annotations that say whose a thing is.
const (
	Issuer      = "irsad.dev/issuer-url"
	ClusterName = "irsad.dev/cluster-name"
	// Documents, on an adopted provider, is the bucket that was adopted with it.
	Documents = "irsad.dev/documents"
	// Ledger, on the ConfigMap of an issuer that is hosted elsewhere, is the Secret that a teardown has to mark.
	Ledger = "irsad.dev/ledger"
)

// IsOurs reports whether a value of Managed lets irsad change its bearer.
func IsOurs(managed string) bool { return managed == Created || managed == Adopted }

// Tags on the provider of an issuer that irsad hosts. They tell a process that its state is lost, old or not the issuer's.
const (
	LedgerID     = "irsad.dev/ledger-id"
	CAThumbprint = "irsad.dev/ca-thumbprint"
	// Record has the revocations and the take-overs.
	Record     = "irsad.dev/record"
	RetiredCAs = "irsad.dev/retired-cas"
)

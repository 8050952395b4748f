package plan

// A Warning is something that a person should look at, but that did not stop the command.
type Warning struct {
	ID   WarningID `json:"id"`
	Text string    `json:"text"`
}

// A WarningID names a kind of Warning. Scripts and alerts match on these values, and `make docs` copies their comments into the manual.
type WarningID string

// The warnings of a pass.
const (
	UnlistedKey           WarningID = "unlisted-key"            // No API server confirms a file's key.
	ForeignKey            WarningID = "foreign-key"             // The JWKS holds a key that irsad does not know, or discovery leads elsewhere.
	RevokedKey            WarningID = "revoked-key"             // A source shows a revoked key.
	RetainedKey           WarningID = "retained-key"            // A key that no source shows is still published.
	LastCall              WarningID = "last-call"               // Such a key is about to go.
	KeysUnchecked         WarningID = "keys-unchecked"          // There was no source to compare the issuer's keys with.
	OtherIssuer           WarningID = "other-issuer"            // The API server is not known to sign with this issuer.
	IssuerDropped         WarningID = "issuer-dropped"          // The cluster has signed with this issuer, and now signs with another.
	ThumbprintInDoubt     WarningID = "thumbprint"              // None was sent, or the given ones do not fit the host.
	OwnURLUnreachable     WarningID = "own-url-unreachable"     // The server cannot read itself back.
	ServingSpare          WarningID = "serving-spare"           // A server serves from its node's copy of the shared state.
	NoSpare               WarningID = "no-spare"                // A daemon could not keep that copy.
	AccountUnknown        WarningID = "account-unknown"         // With --no-iam, the ConfigMap waits for --account-id.
	UnexplainedKey        WarningID = "unexplained-key"         // A key came into the ledger unstaged, and no source shows it.
	StagedKey             WarningID = "staged-key"              // A rotation has published a key ahead of the cluster.
	OutdatedJWKS          WarningID = "outdated-jwks"           // The JWKS was an earlier one, with a key that has since gone.
	LedgerRepaired        WarningID = "ledger-mended"           // irsad put back what the ledger had lost.
	UnsafeStore           WarningID = "unsafe-store"            // The ledger's store ignores conditional writes.
	ServersDisagree       WarningID = "servers-disagree"        // API servers list different keys.
	ServerSilent          WarningID = "server-silent"           // Some API servers did not answer.
	SigningKeyUnpublished WarningID = "signing-key-unpublished" // The public JWKS does not verify a fresh token.
	LedgerPublic          WarningID = "ledger-public"           // Anyone can read the ledger.
	BucketExpires         WarningID = "bucket-expires"          // A lifecycle rule will delete or archive the ledger or a document.
	AudiencesKept         WarningID = "audiences-kept"          // The issuer has other audiences than the settings.
	ProviderQuota         WarningID = "provider-quota"          // A fleet's account has four fifths of --provider-quota.
	DocumentsNotKept      WarningID = "documents-not-kept"      // The documents are irsad's, but the settings lack the bucket.
	UnusedKeyFile         WarningID = "unused-key-file"         // No API server uses the file that --distro found, so it is ignored.
	RetentionKept         WarningID = "retention-kept"          // The issuer has a longer retention than --key-retention.
	RepeatedRepair        WarningID = "repeated-repair"         // The same repair was needed in three of the last ten passes.
	HostedElsewhere       WarningID = "hosted-elsewhere"        // The issuer URL still leads to other hosting.
	ProviderUntagged      WarningID = "provider-untagged"       // The provider's tags are behind, and would not show a restored ledger.
	NoLedger              WarningID = "no-ledger"               // These settings lead to no ledger, or irsad cannot keep one.
)

// The warnings that only a rotation, a revocation or a teardown has.
const (
	SignedTooEarly      WarningID = "signed-too-early"     // A server signs with the next key before its turn.
	ServersUnchecked    WarningID = "servers-unchecked"    // A rotation could not ask each API server.
	SigningUnchecked    WarningID = "signing-unchecked"    // A rotation could not tell which key signs.
	DependentsUnchecked WarningID = "dependents-unchecked" // A rotation could not look for all that depends on the old key.
	InstallerUnknown    WarningID = "installer-unknown"    // A rotation's steps may not fit the cluster's installer.
	SigningKey          WarningID = "signing-key"          // The key to revoke is signing, or may be.
	NoKeyLeft           WarningID = "no-key-left"          // The key to revoke is the last.
	Unconfirmed         WarningID = "unconfirmed"          // A revocation could not be seen from outside.
	RolesUnknown        WarningID = "roles-unknown"        // The roles that trust the issuer could not be listed.
	Unmarked            WarningID = "unmarked"             // A teardown had no ledger in which to stop running daemons.
	DanglingDNS         WarningID = "dangling-dns"         // A DNS record is left to remove.
)

// IsAlarm reports whether the warning means that the AWS account may be open to a stranger.
func (id WarningID) IsAlarm() bool { return id == ForeignKey || id == UnexplainedKey }

// NeedsPerson reports whether the cause of the warning stays until a person acts.
func (id WarningID) NeedsPerson() bool {
	return id.IsAlarm() || id == RepeatedRepair || id == IssuerDropped
}

package s3

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	sidPrefix     = "IrsadIssuer"
	maxPolicySize = 20 << 10
)

// sid comes from the issuer, so that issuers who share a bucket each find their own statement.
func (b Bucket) sid() string {
	sum := sha256.Sum256([]byte(cmp.Or(b.Siblings, b.Issuer.URL())))
	return sidPrefix + hex.EncodeToString(sum[:8])
}

func (b Bucket) objectARN(key string) string {
	return "arn:" + b.Partition + ":s3:::" + b.Name + "/" + key
}

func (b Bucket) documentARNs() []string {
	return []string{b.objectARN(b.DiscoveryKey()), b.objectARN(b.JWKSKey())}
}

// readableARNs are those that the statement opens.
func (b Bucket) readableARNs() []string {
	b.Prefix = cmp.Or(b.Siblings, b.Prefix)
	return b.documentARNs()
}

func (b Bucket) statement() statement {
	s := statement{Sid: b.sid(), Effect: "Allow", Principal: principal{anyone: true}, Action: values{"s3:GetObject"}, Resource: b.readableARNs()}
	if b.DistributionARN != "" {
		s.Principal = principal{cloudFront: true}
		s.Condition = map[string]map[string]json.RawMessage{"StringEquals": {"AWS:SourceArn": json.RawMessage(strconv.Quote(b.DistributionARN))}}
	}
	return s
}

// formerSids knows them by the discovery document, which can be one issuer's only.
func (b Bucket) formerSids(policy bucketPolicy) (sids []string) {
	for _, s := range policy.parsed {
		if strings.HasPrefix(s.Sid, sidPrefix) && s.Sid != b.sid() && len(s.Resource) == 2 && slices.Contains(s.Resource, b.objectARN(b.DiscoveryKey())) {
			sids = append(sids, s.Sid)
		}
	}
	return sids
}

// A bucketPolicy keeps each statement as it was written, beside what irsad makes of it.
type bucketPolicy struct {
	Version   string            `json:",omitempty"`
	ID        string            `json:"Id,omitempty"`
	Statement []json.RawMessage `json:"Statement"`

	parsed []statement
	// isUnsupported is whether the store has no such thing.
	isUnsupported bool
}

func parsePolicy(text string) (bucketPolicy, error) {
	var document struct {
		Version   string
		ID        string `json:"Id"`
		Statement json.RawMessage
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields() // a write would lose them
	if err := decoder.Decode(&document); err != nil {
		return bucketPolicy{}, err
	}
	policy := bucketPolicy{Version: document.Version, ID: document.ID}
	if json.Unmarshal(document.Statement, &policy.Statement) != nil {
		policy.Statement = []json.RawMessage{document.Statement}
	}
	policy.parsed = make([]statement, len(policy.Statement))
	for i, raw := range policy.Statement {
		if err := json.Unmarshal(raw, &policy.parsed[i]); err != nil {
			return bucketPolicy{}, fmt.Errorf("statement %d: %w", i+1, err)
		}
	}
	return policy, nil
}

// holds compares by meaning, since stores re-serialise policies.
func (p bucketPolicy) holds(want statement) bool {
	return slices.ContainsFunc(p.parsed, func(s statement) bool {
		return s.Sid == want.Sid && s.Effect == want.Effect && s.Principal == want.Principal && len(s.Condition) == len(want.Condition) && s.sourceARN() == want.sourceARN() &&
			s.Action.sameAs(want.Action) && s.Resource.sameAs(want.Resource)
	})
}

func (p bucketPolicy) hasAny(sids ...string) bool {
	return slices.ContainsFunc(p.parsed, func(s statement) bool { return slices.Contains(sids, s.Sid) })
}

// with returns the policy's text, with own in place of any statement of the same Sid.
func (p bucketPolicy) with(own statement) (string, error) {
	raw, err := json.Marshal(own)
	if err != nil {
		return "", err
	}
	p.Statement = slices.Clone(p.Statement)
	if i := slices.IndexFunc(p.parsed, func(s statement) bool { return s.Sid == own.Sid }); i >= 0 {
		p.Statement[i] = raw
	} else {
		p.Statement = append(p.Statement, raw)
	}
	return p.encode()
}

func (p bucketPolicy) without(sids ...string) bucketPolicy {
	rest := bucketPolicy{Version: p.Version, ID: p.ID}
	for i, s := range p.parsed {
		if !slices.Contains(sids, s.Sid) {
			rest.Statement, rest.parsed = append(rest.Statement, p.Statement[i]), append(rest.parsed, s)
		}
	}
	return rest
}

func (p bucketPolicy) encode() (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(p); err != nil {
		return "", err
	}
	if text.Len() > maxPolicySize {
		return "", fmt.Errorf("would grow to %d bytes, past S3's limit of 20 KB; shorten it, or use another bucket", text.Len())
	}
	return strings.TrimSpace(text.String()), nil
}

// foreignPublicStatements names what would come to life without RestrictPublicBuckets.
func (p bucketPolicy) foreignPublicStatements() []string {
	var names []string
	for i, s := range p.parsed {
		if s.isPublic() && !strings.HasPrefix(s.Sid, sidPrefix) {
			names = append(names, s.name(i))
		}
	}
	return names
}

func (p bucketPolicy) letsAnyoneWrite(objectARNs []string) (name string, found bool) {
	for i, s := range p.parsed {
		if s.isPublic() && slices.ContainsFunc(objectARNs, func(arn string) bool { return s.covers("s3:PutObject", arn) }) {
			return s.name(i), true
		}
	}
	return "", false
}

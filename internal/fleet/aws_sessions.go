package fleet

import (
	"context"
	"reflect"
	"sync"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/trust/awsiam"
)

// maxSessions limits the cache, because tenants can add to it by naming regions.
const maxSessions = 2000

// anyNamespace skips the check of an identity's allowedNamespaces. It is for the identities that a ledger has recorded,
// because irsad must be able to delete what it created while the namespace was allowed.
const anyNamespace = ""

// A sessionCache lets all members with the same identity and region share credentials and clients. It is safe for concurrent use.
type sessionCache struct {
	mu      sync.Mutex
	entries map[sessionKey]cachedSession
}

type sessionKey struct{ identity, region string }

type cachedSession struct {
	// chain is what the identity said when the session was made. A session is replaced when its identity is edited.
	chain   session.RoleChain
	session *session.Session
}

// get returns the session for key. If it has none for this chain of roles, it derives one from own.
func (c *sessionCache) get(own *session.Session, key sessionKey, chain session.RoleChain) *session.Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached, ok := c.entries[key]; ok && reflect.DeepEqual(cached.chain, chain) {
		return cached.session
	}
	if c.entries == nil || len(c.entries) >= maxSessions {
		c.entries = map[sessionKey]cachedSession{}
	}
	derived := own.WithRoleChain(chain, key.region)
	c.entries[key] = cachedSession{chain: chain, session: derived}
	return derived
}

// awsSession returns the session that acts as a Cluster's identity.
// It reads the identity each time, so that a namespace which is no longer allowed is refused at its next pass.
func (f *Fleet) awsSession(ctx context.Context, placement capi.Placement, namespace string) (*session.Session, error) {
	chain, err := f.Route(ctx, placement.Identity, namespace)
	if err != nil {
		return nil, err
	}
	own := f.setup.AWS()
	key := sessionKey{identity: placement.Identity, region: own.Region()}
	if f.config.ClusterBuckets && placement.Region != "" {
		key.region = placement.Region
	}
	if chain.IsEmpty() && key.region == own.Region() {
		return own, nil
	}
	return f.sessions.get(own, key, chain), nil
}

// accountOfIdentity returns the AWS account of an identity that a ledger has recorded.
func (f *Fleet) accountOfIdentity(ctx context.Context, identity string) (awsiam.Account, error) {
	awsSession, err := f.awsSession(ctx, capi.Placement{Identity: identity}, anyNamespace)
	if err != nil {
		return awsiam.Account{}, err
	}
	account, err := awsSession.OwnAccount(ctx)
	return awsiam.AccountOf(account), err
}

package fleet

import (
	"context"
	"reflect"
	"sync"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/trust/awsiam"
)

// maxSessions bounds what tenants can add by naming regions.
const maxSessions = 2000

// sessions lets all members of one identity share its credentials and clients.
type sessions struct {
	mu    sync.Mutex
	byKey map[sessionKey]routedSession
}

type sessionKey struct{ identity, region string }

type routedSession struct {
	route      session.RoleChain
	awsSession *session.Session
}

// session reads the identity each time, so that a namespace that loses it is refused at its next pass.
func (f *Fleet) awsSession(ctx context.Context, placement capi.Placement, namespace string) (*session.Session, error) {
	route, err := f.Route(ctx, placement.Identity, namespace)
	own := f.setup.AWS()
	key := sessionKey{placement.Identity, own.Region()}
	if f.config.ClusterBuckets && placement.Region != "" {
		key.region = placement.Region
	}
	if err != nil || route.IsEmpty() && key.region == own.Region() {
		return own, err
	}

	s := &f.sessions
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.byKey[key]; ok && reflect.DeepEqual(known.route, route) {
		return known.awsSession, nil
	}
	if s.byKey == nil || len(s.byKey) >= maxSessions {
		s.byKey = map[sessionKey]routedSession{}
	}
	s.byKey[key] = routedSession{route, own.WithRoleChain(route, key.region)}
	return s.byKey[key].awsSession, nil
}

func (f *Fleet) reach(ctx context.Context, identity string) (awsiam.Account, error) {
	awsSession, err := f.awsSession(ctx, capi.Placement{Identity: identity}, "")
	if err != nil {
		return awsiam.Account{}, err
	}
	other, err := awsSession.OwnAccount(ctx)
	return awsiam.AccountOf(other), err
}

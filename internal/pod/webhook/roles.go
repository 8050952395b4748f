package webhook

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/pod/inject"
)

const (
	// These keep a review well within the webhook's timeout. The cache's answer is good enough not to wait long.
	lookupTimeout  = 2 * time.Second
	confirmTimeout = time.Second
	// maxLookups is above the 200 writes that an API server runs at once. Reviews cannot share a read, which may have begun before an annotation.
	maxLookups = 600

	// Up to this rate, a role in the cache is read live all the same: it may have changed a moment ago.
	confirmationsPerSecond = 20
	confirmationBurst      = 100
)

var serviceAccounts = client.Collection{Resource: "serviceaccounts"}

// roles knows the role of each ServiceAccount.
type roles struct {
	*process
	settings inject.Settings
	live     *client.Client
	budget   *rate.Limiter

	// accounts has only those with a role. That one lacks it is never taken from a cache.
	accounts client.Mirror[inject.Role]
	mappings atomic.Pointer[mappings]
}

func (p *process) newRoles() (*roles, error) {
	options := p.config.ClusterOptions(lookupTimeout)
	options.MaxCalls = maxLookups
	live, err := client.Connect(options)
	r := &roles{process: p, settings: p.config.Injection(), live: live, budget: rate.NewLimiter(confirmationsPerSecond, confirmationBurst)}
	annotated := p.metrics.roles.WithLabelValues("annotation")
	r.accounts.Collection, r.accounts.Keep = serviceAccounts, r.roleOf
	r.accounts.Changed = func() { annotated.Set(float64(r.accounts.Len())) }
	r.accounts.Watching = func(err error) { p.faults.note(taskAccounts, err) }

	r.mappings.Store(&mappings{isRead: true})
	if p.config.Webhook.WatchesConfigMap {
		r.mappings.Store(&mappings{doubt: errors.New("the ConfigMap of roles is not read yet")})
	}
	return r, err
}

func (r *roles) roleOf(account *client.Summary) (inject.Role, bool) {
	return r.settings.RoleOf(account.Metadata.Annotations)
}

func (r *roles) followAccounts(ctx context.Context) { r.accounts.Run(ctx, r.cluster) }

// ready stays so through an outage, in which the cache is what serves pods.
func (r *roles) ready() error {
	switch mappings := r.mappings.Load(); {
	case !r.accounts.IsFilled():
		return errors.New("the ServiceAccounts are not read yet; the log says why")
	case !mappings.isRead:
		return mappings.doubt
	}
	return nil
}

// cached makes no call.
func (r *roles) cached(account kube.ObjectName) (inject.Role, bool) {
	if role, ok := r.accounts.Get(account); ok {
		return role, true
	}
	return r.mappings.Load().Role(account.Namespace, account.Name)
}

// lookUp returns the best that it knows, and with doubt why that may be wrong.
func (r *roles) lookUp(ctx context.Context, account kube.ObjectName) (role inject.Role, found bool, doubt error) {
	role, isCached := r.accounts.Get(account)
	if isCached {
		if r.accounts.IsCurrent() && !r.budget.Allow() {
			return role, true, nil
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, confirmTimeout)
		defer cancel()
	}

	live, err := client.Read[client.Summary](ctx, r.live, serviceAccounts.In(account.Namespace), account.Name)
	if err != nil && isCached {
		return role, true, nil
	}
	if live != nil {
		if role, found = r.roleOf(live); found {
			return role, true, nil
		}
	}
	mappings := r.mappings.Load()
	switch role, found = mappings.Role(account.Namespace, account.Name); {
	case err != nil:
		return role, found, fmt.Errorf("the ServiceAccount %s could not be read: %w", account, err)
	case found:
		return role, true, nil
	}
	return role, false, mappings.doubt
}

package iam

import (
	"context"
	"sync"
	"time"
)

// countMaxAge is how long one listing of an account's providers is reused.
const countMaxAge = 5 * time.Minute

// A ProviderCounter counts the providers of each account, with one listing for many passes. It is safe for concurrent use.
type ProviderCounter struct {
	mu       sync.Mutex
	accounts map[string]*providerCount
}

type providerCount struct {
	sync.Mutex
	providers int
	listedAt  time.Time
}

// Count returns the number of providers in an account, or 0 if IAM refused to list them.
// added is how many the caller has just created, which an earlier listing lacks.
func (c *ProviderCounter) Count(ctx context.Context, client ProviderAPI, accountID string, added int) int {
	count := c.countOf(accountID)
	count.Lock()
	defer count.Unlock()
	if time.Since(count.listedAt) > countMaxAge {
		arns, _ := ProviderARNs(ctx, client) // The count only serves a warning, so a failure must not stop the caller.
		count.providers = len(arns)
		count.listedAt = time.Now()
	} else if count.providers > 0 {
		count.providers += added
	}
	return count.providers
}

func (c *ProviderCounter) countOf(accountID string) *providerCount {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.accounts == nil {
		c.accounts = map[string]*providerCount{}
	}
	if c.accounts[accountID] == nil {
		c.accounts[accountID] = &providerCount{}
	}
	return c.accounts[accountID]
}

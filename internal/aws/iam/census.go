package iam

import (
	"context"
	"sync"
	"time"
)

const censusAge = 5 * time.Minute

// A Census counts the providers of each account, with one listing for many passes. It is safe for concurrent use.
type Census struct {
	mu       sync.Mutex
	accounts map[string]*count
}

type count struct {
	sync.Mutex
	providers int
	taken     time.Time
}

// Count includes as many as the caller has just added. It is 0 if IAM would not list them.
func (c *Census) Count(ctx context.Context, client ProviderAPI, accountID string, added int) int {
	c.mu.Lock()
	if c.accounts == nil {
		c.accounts = map[string]*count{}
	}
	if c.accounts[accountID] == nil {
		c.accounts[accountID] = &count{}
	}
	n := c.accounts[accountID]
	c.mu.Unlock()

	n.Lock()
	defer n.Unlock()
	if time.Since(n.taken) > censusAge {
		arns, _ := ProviderARNs(ctx, client) // a missing warning stops nothing
		n.providers, n.taken = len(arns), time.Now()
	} else if n.providers > 0 {
		n.providers += added
	}
	return n.providers
}

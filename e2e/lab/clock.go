package lab

import (
	"net/http"
	"sync"
	"time"
)

// A clock is S3's, which a test can put forward.
type clock struct {
	mu    sync.Mutex
	ahead time.Duration
	// writtenAhead is by ETag.
	writtenAhead map[string]time.Duration
}

// Elapse lets time pass in S3.
func (a *Account) Elapse(duration time.Duration) {
	a.clock.mu.Lock()
	defer a.clock.mu.Unlock()
	a.clock.ahead += duration
}

func (c *clock) stamp(action string, answer http.Header, skew time.Duration) {
	if answer == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writtenAhead == nil {
		c.writtenAhead = map[string]time.Duration{}
	}
	if action == "s3:PutObject" {
		c.writtenAhead[answer.Get("ETag")] = c.ahead
	}
	if written, err := http.ParseTime(answer.Get("Last-Modified")); err == nil {
		answer.Set("Last-Modified", written.Add(c.writtenAhead[answer.Get("ETag")]).Format(http.TimeFormat))
	}
	answer.Set("Date", time.Now().Add(c.ahead+skew).UTC().Format(http.TimeFormat))
}

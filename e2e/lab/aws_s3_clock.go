package lab

import (
	"net/http"
	"sync"
	"time"
)

// An s3Clock sets the times in S3's responses, so that a test can move them forward.
type s3Clock struct {
	mu    sync.Mutex
	ahead time.Duration
	// writtenAhead maps an object's ETag to how far ahead the clock was when the object was written.
	writtenAhead map[string]time.Duration
}

// AdvanceS3Clock moves S3's clock forward, which ages the objects that exist.
func (a *Account) AdvanceS3Clock(duration time.Duration) {
	a.clock.mu.Lock()
	defer a.clock.mu.Unlock()
	a.clock.ahead += duration
}

func (c *s3Clock) stamp(action string, answer http.Header, skew time.Duration) {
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

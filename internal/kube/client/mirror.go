package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/irsad/irsad/internal/bounded"
	"github.com/irsad/irsad/internal/kube"
)

const (
	watchDuration = 5 * time.Minute
	firstRetry    = 250 * time.Millisecond
	lastRetry     = 15 * time.Second
)

// A Summary is as much of an object as a Mirror looks at.
type Summary struct {
	Metadata struct {
		Namespace         string            `json:"namespace"`
		Name              string            `json:"name"`
		ResourceVersion   string            `json:"resourceVersion"`
		UID               types.UID         `json:"uid"`
		Annotations       map[string]string `json:"annotations"`
		Labels            map[string]string `json:"labels"`
		Finalizers        []string          `json:"finalizers"`
		DeletionTimestamp string            `json:"deletionTimestamp"`
	} `json:"metadata"`
	Data map[string]string `json:"data"`
	Spec json.RawMessage   `json:"spec"`
}

func (s *Summary) name() kube.ObjectName {
	return kube.ObjectName{Namespace: s.Metadata.Namespace, Name: s.Metadata.Name}
}

// A Mirror follows a collection by list and watch. An informer would hold whole
// lists of whole objects; this holds one page, and what Keep makes of each object.
type Mirror[V any] struct {
	Collection Collection
	// Keep reports whether an object is of interest, and returns what is.
	Keep func(*Summary) (V, bool)
	// Changed, if set, is called after each list and each change.
	Changed func()
	// Touched, if set, is then called for each object that is kept, or was until now.
	Touched func(kube.ObjectName)
	// Watching is told nil whenever a watch begins, and else why none does.
	Watching func(error)

	mu      sync.RWMutex
	values  map[kube.ObjectName]V
	current atomic.Bool
}

// Get answers from memory.
func (m *Mirror[V]) Get(name kube.ObjectName) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, ok := m.values[name]
	return value, ok
}

// Len counts what is kept.
func (m *Mirror[V]) Len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.values)
}

// IsFilled reports whether a list has ever ended.
func (m *Mirror[V]) IsFilled() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.values != nil
}

// IsCurrent reports whether changes are arriving, as far as can be told.
func (m *Mirror[V]) IsCurrent() bool { return m.current.Load() }

// Run returns when ctx ends. A failure keeps what the Mirror has.
func (m *Mirror[V]) Run(ctx context.Context, c *Client) {
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		began := time.Now()
		version, err := m.list(ctx, c)
		for err == nil {
			version, err = m.watch(ctx, c, version)
		}
		m.current.Store(false)
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errWatchOver) {
			m.Watching(err)
		}
		if time.Since(began) > time.Minute {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay + rand.N(delay)): //nolint:gosec // Jitter.
		}
	}
}

func (m *Mirror[V]) list(ctx context.Context, c *Client) (string, error) {
	values := map[kube.ObjectName]V{}
	version, err := List(ctx, c, m.Collection, func(object *Summary) {
		if value, ok := m.Keep(object); ok {
			values[object.name()] = value
		}
	})
	if err != nil {
		return "", err
	}
	previous := m.values // only this goroutine writes
	if m.change(func() { m.values = values }); m.Touched != nil {
		for name := range previous {
			m.Touched(name)
		}
		for name := range values {
			m.Touched(name)
		}
	}
	return version, nil
}

func (m *Mirror[V]) change(apply func()) {
	m.mu.Lock()
	apply()
	m.mu.Unlock()
	if m.Changed != nil {
		m.Changed()
	}
}

// errWatchOver asks for a new list, and is no fault.
var errWatchOver = errors.New("the watch cannot go on")

// watch returns the version to go on from, if the server ends it in good order.
func (m *Mirror[V]) watch(ctx context.Context, c *Client, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchDuration+30*time.Second)
	defer cancel()
	began := time.Now()
	stream, err := c.openWatch(ctx, m.Collection, version)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	m.current.Store(true)
	m.Watching(nil)

	events := bounded.NewBody(stream, maxObjectSize)
	for decoder := json.NewDecoder(events); ; events.Renew() {
		var event struct {
			Type   string
			Object struct {
				Summary
				// These are an error's.
				Code    int
				Message string
			}
		}
		switch err := decoder.Decode(&event); {
		case errors.Is(err, io.EOF) && time.Since(began) > time.Second:
			return version, nil
		case errors.Is(err, io.EOF) || event.Object.Code == http.StatusGone:
			return "", errWatchOver
		case err != nil:
			return "", c.explain(err, "watch", m.Collection.Resource)
		case event.Type == "ERROR":
			return "", fmt.Errorf("the API server ended the watch of %s: %.300s", m.Collection.Resource, event.Object.Message)
		case event.Type != "BOOKMARK":
			m.update(&event.Object.Summary, event.Type == "DELETED")
		}
		version = event.Object.Metadata.ResourceVersion
	}
}

func (m *Mirror[V]) update(object *Summary, isDeleted bool) {
	value, ok := m.Keep(object)
	if _, wasKept := m.values[object.name()]; m.Touched != nil && (ok || wasKept) {
		defer m.Touched(object.name())
	}
	m.change(func() {
		if ok && !isDeleted {
			m.values[object.name()] = value
		} else {
			delete(m.values, object.name())
		}
	})
}

func (c *Client) openWatch(ctx context.Context, col Collection, version string) (io.ReadCloser, error) {
	current, err := c.connected()
	if err != nil {
		return nil, err
	}
	stream, err := col.address(col.accepting(current.rest.Get(), "PartialObjectMetadata")).Param("fieldSelector", col.Fields).Param("resourceVersion", version).
		Param("watch", "true").Param("allowWatchBookmarks", "true").Param("timeoutSeconds", strconv.Itoa(int(watchDuration.Seconds()))).Stream(ctx)
	return stream, c.explain(err, "watch", col.Resource)
}

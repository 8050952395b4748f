package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/setup"
)

// A Purpose is what a person's command does with a member.
type Purpose int

// The purposes.
const (
	// Look works on any Cluster, and on the ledger of one that is gone. So does a revocation.
	Look Purpose = iota
	// Change needs a Cluster that the daemon would work on, too.
	Change
	// Remove goes by the ledger alone.
	Remove
)

// ErrLeftAlone means that a Cluster is not to be changed now, and that this is no fault.
var ErrLeftAlone = errors.New("irsad changes nothing")

// Connect is Open and Discover.
func Connect(ctx context.Context, s *setup.Setup) (*Fleet, error) {
	f, err := Open(s)
	if err == nil {
		_, err = f.Discover(ctx)
	}
	return f, err
}

// Named returns the settings of the one member that s names.
func Named(ctx context.Context, s *setup.Setup, purpose Purpose) (*setup.Setup, error) {
	f, err := Open(s)
	if err != nil {
		return nil, err
	}
	name := f.config.Member
	if purpose == Remove {
		return f.settingsFromLedger(ctx, &capi.Cluster{Name: name})
	}
	if _, err := f.Discover(ctx); err != nil {
		return nil, err
	}
	switch c, err := f.Cluster(ctx, name); {
	case err != nil:
		return nil, err
	case c != nil:
		return f.settingsFor(ctx, c, purpose)
	case purpose == Change:
		return nil, fmt.Errorf("there is no Cluster %s; check --member and --context", name)
	}
	return f.settingsFromLedger(ctx, &capi.Cluster{Name: name})
}

// settingsFor is settingsOf for a person's command.
func (f *Fleet) settingsFor(ctx context.Context, c *capi.Cluster, purpose Purpose) (*setup.Setup, error) {
	if purpose == Change {
		if err := f.checkManaged(ctx, c); err != nil {
			return nil, err
		}
	}
	return f.settingsOf(ctx, c)
}

func (f *Fleet) checkManaged(ctx context.Context, c *capi.Cluster) error {
	switch {
	case !c.Enabled:
		return fmt.Errorf("the Cluster %s lacks the label %s=%s, so %w; add it", c.Name, capi.Label, capi.LabelEnabled, ErrLeftAlone)
	case c.Paused:
		return fmt.Errorf("the Cluster %s is paused, so %w; resume it first", c.Name, ErrLeftAlone)
	case c.Deleting:
		return fmt.Errorf("the Cluster %s is being deleted, so %w", c.Name, ErrLeftAlone)
	}
	return f.CheckNamespace(ctx, c.Name.Namespace)
}

// A Visit is a command's work on one member. s is nil if there is an err.
type Visit func(ctx context.Context, name kube.ObjectName, s *setup.Setup, err error) (report func())

// visitsAtOnce lets a few dead clusters wait side by side.
const visitsAtOnce = 16

// Each visits every labelled Cluster in a namespace that gets issuers, and has the reports made in their order.
func (f *Fleet) Each(ctx context.Context, purpose Purpose, visit Visit) error {
	clusters, err := f.ListEnabled(ctx)
	reports, slots := make([]chan func(), len(clusters)), make(chan struct{}, visitsAtOnce)
	for i := range reports {
		reports[i] = make(chan func(), 1)
	}
	go func() {
		for i := range clusters {
			slots <- struct{}{}
			go func() {
				defer func() { <-slots }()
				reports[i] <- f.visit(ctx, &clusters[i], purpose, visit)
			}()
		}
	}()
	for _, report := range reports {
		(<-report)()
	}
	return err
}

func (f *Fleet) visit(ctx context.Context, c *capi.Cluster, purpose Purpose, visit Visit) (report func()) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	if err := f.CheckNamespace(ctx, c.Name.Namespace); err != nil {
		return visit(ctx, c.Name, nil, err)
	}
	s, err := f.settingsFor(ctx, c, purpose)
	return visit(ctx, c.Name, s, err)
}

package fleet

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/setup"
)

// A Purpose says what a command such as `irsad apply` does with a member, and so which Clusters it accepts.
type Purpose int

// The purposes.
const (
	// ToInspect accepts any Cluster, and uses the ledger of one that has been deleted. A revocation uses it too, so that nothing blocks it.
	ToInspect Purpose = iota
	// ToChange accepts only a Cluster that the daemon would reconcile too.
	ToChange
	// ToDestroy reads only the ledger, because the Cluster may be gone.
	ToDestroy
)

// ErrNotManaged means that a Cluster is unlabelled, paused or being deleted. A command on the whole fleet skips it, and does not fail.
var ErrNotManaged = errors.New("irsad changes nothing")

// Connect opens the fleet, and asks the management cluster which version of Cluster API it serves.
func Connect(ctx context.Context, s *setup.Setup) (*Fleet, error) {
	f, err := Open(s)
	if err != nil {
		return nil, err
	}
	_, err = f.Discover(ctx)
	return f, err
}

// MemberSettings returns the settings of the member that --member names.
func MemberSettings(ctx context.Context, s *setup.Setup, purpose Purpose) (*setup.Setup, error) {
	f, err := Open(s)
	if err != nil {
		return nil, err
	}
	name := f.config.Member
	if purpose == ToDestroy {
		return f.settingsFromLedger(ctx, &capi.Cluster{Name: name})
	}
	if _, err := f.Discover(ctx); err != nil {
		return nil, err
	}
	cluster, err := f.Cluster(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case cluster != nil:
		return f.settingsForCommand(ctx, cluster, purpose)
	case purpose == ToChange:
		return nil, fmt.Errorf("there is no Cluster %s; check --member and --context", name)
	}
	return f.settingsFromLedger(ctx, &capi.Cluster{Name: name})
}

// settingsForCommand returns a Cluster's settings, unless the command's purpose does not accept that Cluster.
func (f *Fleet) settingsForCommand(ctx context.Context, cluster *capi.Cluster, purpose Purpose) (*setup.Setup, error) {
	if purpose == ToChange {
		if err := f.checkManaged(ctx, cluster); err != nil {
			return nil, err
		}
	}
	return f.settingsFromCluster(ctx, cluster)
}

// checkManaged fails with ErrNotManaged or ErrExcluded for a Cluster that the daemon would not reconcile.
func (f *Fleet) checkManaged(ctx context.Context, cluster *capi.Cluster) error {
	switch {
	case !cluster.Enabled:
		return fmt.Errorf("the Cluster %s lacks the label %s=%s, so %w; add the label",
			cluster.Name, capi.Label, capi.LabelEnabled, ErrNotManaged)
	case cluster.Paused:
		return fmt.Errorf("the Cluster %s is paused, so %w; resume it first", cluster.Name, ErrNotManaged)
	case cluster.Deleting:
		return fmt.Errorf("the Cluster %s is being deleted, so %w", cluster.Name, ErrNotManaged)
	}
	return f.CheckNamespace(ctx, cluster.Name.Namespace)
}

// A Visit runs a command on one member. If the member has no usable settings, s is nil and err says why.
// Visits run concurrently, so a Visit must leave its printing to the function that it returns.
type Visit func(ctx context.Context, name kube.ObjectName, s *setup.Setup, err error) (report func())

// maxConcurrentVisits is more than one so that the timeouts of unreachable clusters overlap.
const maxConcurrentVisits = 16

// ForEachMember calls visit for every labelled Cluster.
// It calls the functions that the visits return one at a time, in the order of the Clusters.
func (f *Fleet) ForEachMember(ctx context.Context, purpose Purpose, visit Visit) error {
	clusters, listErr := f.ListEnabled(ctx) // A list that fails midway still returns its first pages, and those Clusters are visited.
	reports := make([]chan func(), len(clusters))
	for i := range reports {
		reports[i] = make(chan func(), 1)
	}
	go func() {
		var visits errgroup.Group
		visits.SetLimit(maxConcurrentVisits)
		for i := range clusters {
			visits.Go(func() error {
				reports[i] <- f.visitCluster(ctx, &clusters[i], purpose, visit)
				return nil
			})
		}
	}()
	for _, pending := range reports {
		report := <-pending
		report()
	}
	return listErr
}

func (f *Fleet) visitCluster(ctx context.Context, cluster *capi.Cluster, purpose Purpose, visit Visit) (report func()) {
	ctx, closeWorkloadClient := context.WithCancel(ctx)
	defer closeWorkloadClient()
	if err := f.CheckNamespace(ctx, cluster.Name.Namespace); err != nil {
		return visit(ctx, cluster.Name, nil, err)
	}
	s, err := f.settingsForCommand(ctx, cluster, purpose)
	return visit(ctx, cluster.Name, s, err)
}

package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/kube/distro"
)

// findNode completes the settings from --distro, and says what it chose.
func (s *Setup) findNode() error {
	c := &s.config
	if c.Distro == "" || s.foundNode {
		return nil
	}
	layout, err := distro.Find(os.DirFS("/"), c.Distro)
	if err != nil {
		return err
	}
	s.foundNode, s.node.Kubeconfig = true, layout.Kubeconfig
	if !slices.Contains(c.KeyFiles, layout.KeyFile) { // A file that the user names is meant, whatever the API server lists.
		s.node.KeyFile = layout.KeyFile
		c.KeyFiles = append([]string{layout.KeyFile}, c.KeyFiles...)
	}

	choice := fmt.Sprintf("chose %s: keys from %s", layout.Name, layout.KeyFile)
	switch {
	case c.NoCluster || c.Kubeconfig != "" || c.Server != "":
	case layout.Kubeconfig != "":
		c.Kubeconfig = layout.Kubeconfig
		choice += ", kubeconfig " + layout.Kubeconfig
	case c.State.Secret.Name != "":
		return fmt.Errorf("--state names a Secret, but %s leaves no kubeconfig on its nodes; pass --kubeconfig", layout.Name)
	default:
		c.NoCluster = true
		choice += ", and no cluster or ConfigMap, as it leaves no kubeconfig on its nodes; pass --kubeconfig for those"
	}
	s.Say(choice)
	return nil
}

// AwaitNode waits, on a machine's first boot, until an installer has written its key.
func (s *Setup) AwaitNode(ctx context.Context) error {
	if _, err := s.configuredIssuer(); err != nil {
		return err
	}
	for first := true; ; first = false {
		err := s.findNode()
		if !errors.Is(err, distro.ErrNotFound) {
			return err
		}
		if first {
			s.Say("waiting for a control plane's key file to appear on this machine")
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("still waiting for keys: %w", err)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

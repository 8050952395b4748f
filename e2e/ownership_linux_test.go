package e2e

import (
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func TestInstallersUnusedKeyFileIsNotTrusted(t *testing.T) {
	const (
		rke2Key        = "/var/lib/rancher/rke2/server/tls/service.key"
		rke2Kubeconfig = "/etc/rancher/rke2/rke2.yaml"
	)
	t.Parallel()
	for name, c := range map[string]struct{ startsFirst, isUnused bool }{
		"irsad starts first":          {startsFirst: true, isUnused: true},
		"the API server starts first": {isUnused: true},
		"the file is in use":          {startsFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, forNodes...).inBucket()
			apiProxy := s.withCluster(sharedCluster())
			signing := sharedCluster().Key
			builtIn := signing
			if c.isUnused {
				builtIn = theLab.NewECKey()
			}
			metrics := lab.FreeAddress()
			n := s.newNode(s.bucketSettings() + "interval: 200ms\nmetrics-listen: " + metrics + "\n")
			n.Put(rke2Key, builtIn.PrivatePEM, rootOnly)
			n.Put(rke2Kubeconfig, read(apiProxy.Kubeconfig), rootOnly)

			apiProxy.Down.Store(c.startsFirst)
			d := n.start(deployFile("systemd/irsad.service"))
			d.metrics = "http://" + metrics
			d.finishPasses(1)
			apiProxy.Down.Store(false)
			s.publishesSoon(d, signing.ID)
			d.awaitUpToDate().finishPasses(2)
			s.publishes(signing.ID)

			isNamed := false
			for line := range strings.Lines(d.Output()) {
				isNamed = isNamed || strings.Contains(line, "unused-key-file") && strings.Contains(line, rke2Key)
			}
			equal(t, "a warning names the file", isNamed, c.isUnused)
		})
	}
}

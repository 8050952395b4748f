//go:build long

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

func TestACMERenewsAndKeepsTheCertificateWhenItCannot(t *testing.T) {
	s := newScenario(t, moto...).with("--no-iam")
	stateDir, secondAddress := s.serving(false), lab.FreeAddress()
	s.withKey()
	ca := s.withACME(loadBalancerAddress(s.address, secondAddress), 9*time.Second)
	first, second := s.startDaemon(), s.startDaemon("--listen", secondAddress)

	renewed := s.awaitLeaf(first, s.address, s.awaitLeaf(first, s.address, nil))
	ca.Kill()
	second.awaitExpiry(renewed)
	equal(t, "accounts and orders", []int{ca.Accounts(), ca.Orders()}, []int{1, 2})
	equal(t, "mode of the state", must(os.Stat(filepath.Join(stateDir, "acme.json"))).Mode(), fs.FileMode(0o600))

	for address, d := range map[string]daemon{s.address: first, secondAddress: second} {
		d.awaitLog("check --acme-directory").awaitReady()
		equal(t, "the certificate stays", renewed.Equal(s.leafAt(address, acmeHost)), true)
	}
}

package pki

import (
	"crypto/x509"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
)

type rotationResult struct {
	// untrustedSeconds counts the seconds in which a replica signed with a CA that the client did not trust.
	untrustedSeconds int
	signersUsed      int
	finalBundleSize  int
}

// simulateRotation runs three replicas that sync at different times, restart at random and once lose their Secret.
// Their client sees each change of the bundle late.
func simulateRotation(seed uint64, propagationDelay time.Duration) rotationResult {
	const (
		caLifetime = 10 * time.Minute
		// The rest are in seconds.
		clientLag    = 3
		syncInterval = 10
		secretLostAt = 1000
	)
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // The simulation must be repeatable.
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var (
		result        rotationResult
		secret        CAList
		bundle        []*x509.Certificate
		bundleHistory [][]*x509.Certificate
		replicas      [3]*Rotation
		signers       [3]*CA
		signersUsed   = map[string]bool{}
	)
	for second := range 3000 {
		now = now.Add(time.Second)
		if second == secretLostAt {
			secret = nil
		}
		// A replica that restarts just as the Secret is lost has no trusted CA to sign with, and no protocol can help it.
		mayRestart := second < secretLostAt-20 || second > secretLostAt+20
		for i := range replicas {
			if second%syncInterval != i*3 {
				continue
			}
			if replicas[i] == nil || mayRestart && random.IntN(20) == 0 {
				replicas[i] = &Rotation{PropagationDelay: propagationDelay}
			}
			secret = testkeys.Must(secret.Renewed(caLifetime, now))
			bundle = replicas[i].Bundle(secret, bundle, now)
			signers[i] = replicas[i].Signer(secret, bundle, now)
			signersUsed[string(signers[i].Certificate.Raw)] = true
		}
		bundleHistory = append(bundleHistory, bundle)
		isUntrusted := func(ca *CA) bool {
			return !slices.ContainsFunc(bundleHistory[second-clientLag], ca.Certificate.Equal) || now.After(ca.Certificate.NotAfter)
		}
		if second > syncInterval && slices.ContainsFunc(signers[:], isUntrusted) {
			result.untrustedSeconds++
		}
	}
	result.signersUsed = len(signersUsed)
	result.finalBundleSize = len(bundle)
	return result
}

func TestRotationNeverSignsWithAnUntrustedCA(t *testing.T) {
	for seed := range uint64(20) {
		got := simulateRotation(seed, 10*time.Second)
		if got.untrustedSeconds > 0 || got.signersUsed < 7 || got.finalBundleSize > 3 {
			t.Errorf("seed %d: got %+v", seed, got)
		}
	}
	if simulateRotation(0, -time.Second).untrustedSeconds == 0 {
		t.Error("the simulation did not notice a rotation that never waits")
	}
}

func TestCAListReadsBackAndRefusesDamage(t *testing.T) {
	now := time.Now()
	one := testkeys.Must(CAList{}.Renewed(3*time.Hour, now))
	two := testkeys.Must(one.Renewed(3*time.Hour, now.Add(150*time.Minute)))
	encoded := two.Encode()
	if parsed := testkeys.Must(ParseCAList(encoded)); len(parsed) != 2 || !parsed[1].Certificate.Equal(two[1].Certificate) {
		t.Errorf("got %v", parsed)
	}
	for _, damaged := range [][]byte{encoded[:len(encoded)-40], two[0].CertificatePEM(), []byte("text")} {
		if _, err := ParseCAList(damaged); err == nil {
			t.Errorf("%d damaged bytes were accepted", len(damaged))
		}
	}
}

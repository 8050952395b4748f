package pki

import (
	"crypto/x509"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
)

// distrusted plays replicas that look at odd times, restart and lose their Secret,
// before a client that lags. It counts the seconds in which one served a CA that the client lacked.
func distrusted(seed uint64, settle time.Duration) (seconds, authorities, finalBundle int) {
	const lifetime, lag, look = 10 * time.Minute, 3, 10
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // It must repeat.
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var secret Succession
	var bundles [][]*x509.Certificate
	var bundle []*x509.Certificate
	replicas, signers, used := make([]Handover, 3), make([]*CA, 3), map[string]bool{}
	for second := range 3000 {
		now = now.Add(time.Second)
		if second == 1000 {
			secret = nil
		}
		for i := range replicas {
			if second%look != i*3 {
				continue
			}
			if replicas[i].Settle == 0 || (second < 980 || second > 1020) && random.IntN(20) == 0 {
				replicas[i] = Handover{Settle: settle}
			}
			secret = testkeys.Must(secret.Renewed(lifetime, now))
			bundle = replicas[i].Bundle(secret, bundle, now)
			signers[i] = replicas[i].Signer(secret, bundle, now)
			used[string(signers[i].Certificate.Raw)] = true
		}
		bundles = append(bundles, bundle)
		if second > look && slices.ContainsFunc(signers, func(ca *CA) bool {
			return !slices.ContainsFunc(bundles[second-lag], ca.Certificate.Equal) || now.After(ca.Certificate.NotAfter)
		}) {
			seconds++
		}
	}
	return seconds, len(used), len(bundle)
}

func TestHandoverNeverServesAnUntrustedCA(t *testing.T) {
	for seed := range uint64(20) {
		if seconds, authorities, bundle := distrusted(seed, 10*time.Second); seconds > 0 || authorities < 7 || bundle > 3 {
			t.Errorf("seed %d: %d seconds of distrust, under %d CAs, with %d left in the bundle", seed, seconds, authorities, bundle)
		}
	}
	if seconds, _, _ := distrusted(0, -time.Second); seconds == 0 {
		t.Error("a handover with no wait went unnoticed")
	}
}

func TestSuccessionReadsBackAndRefusesDamage(t *testing.T) {
	now := time.Now()
	two := testkeys.Must(testkeys.Must(Succession{}.Renewed(3*time.Hour, now)).Renewed(3*time.Hour, now.Add(150*time.Minute)))
	encoded := two.Encode()
	if read := testkeys.Must(ParseSuccession(encoded)); len(read) != 2 || !read[1].Certificate.Equal(two[1].Certificate) {
		t.Errorf("got %v", read)
	}
	for _, damaged := range [][]byte{encoded[:len(encoded)-40], two[0].CertificatePEM(), []byte("text")} {
		if _, err := ParseSuccession(damaged); err == nil {
			t.Errorf("%d damaged bytes were read", len(damaged))
		}
	}
}

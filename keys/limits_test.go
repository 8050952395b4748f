package keys_test

import (
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/json"
	"math/big"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func rsaOfBits(bits int) []byte {
	modulus := new(big.Int).SetBit(big.NewInt(1), bits-1, 1)
	return []byte(block("PUBLIC KEY", x509.MarshalPKCS1PublicKey(&rsa.PublicKey{N: modulus, E: 65537})))
}

// A key that is written but cannot be read would make the ledger count as damaged.
func TestLargeRSAKeyIsReadBack(t *testing.T) {
	for _, bits := range []int{4097, 8192, 16384} {
		key := testkeys.Must(keys.Parse(rsaOfBits(bits))).Keys()[0]
		var again keys.Key
		if err := json.Unmarshal(testkeys.Must(json.Marshal(key)), &again); err != nil || again != key {
			t.Errorf("%d bits: %v", bits, err)
		}
	}
	_, err := keys.Parse(rsaOfBits(16385))
	wantError(t, err, "the limit is 16384")
}

func TestOversizedPrivateKeyIsNotChecked(t *testing.T) {
	prime := new(big.Int).SetBit(big.NewInt(1), 16400, 1)
	inner := testkeys.Must(asn1.Marshal([]*big.Int{new(big.Int), big.NewInt(15), big.NewInt(3), big.NewInt(3), prime, prime}))
	wrapped := testkeys.Must(asn1.Marshal(struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       []byte
	}{0, pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}}, inner}))
	for _, der := range [][]byte{inner, wrapped} {
		_, err := keys.Parse([]byte(block("PRIVATE KEY", der)))
		wantError(t, err, "too large for a key")
	}
}

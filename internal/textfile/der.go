package textfile

import "encoding/asn1"

// maxNumberSize holds the modulus of an RSA key of 16,384 bits, and its sign.
const maxNumberSize = 2049

// IsOversizedKey reports whether DER has a larger number than any key that irsad
// takes. Ask before parsing a private key: checking such a one can take minutes.
func IsOversizedKey(der []byte) bool { return hasLargeNumber(der, 5) }

// hasLargeNumber goes as deep as the further primes of a key in PKCS #8 lie.
func hasLargeNumber(der []byte, depth int) bool {
	for len(der) > maxNumberSize {
		var value asn1.RawValue
		rest, err := asn1.Unmarshal(der, &value)
		if err != nil {
			return false
		}
		if value.Tag == asn1.TagInteger && len(value.Bytes) > maxNumberSize || depth > 0 && hasLargeNumber(value.Bytes, depth-1) {
			return true
		}
		der = rest
	}
	return false
}

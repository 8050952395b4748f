package textfile

import "encoding/asn1"

// maxNumberSize is the length in bytes of the modulus of a 16,384-bit RSA key, with its sign.
const maxNumberSize = 2049

// maxNumberDepth reaches the deepest numbers of any key, which are the extra primes of an RSA key in PKCS #8.
const maxNumberDepth = 5

// IsOversizedKey reports whether DER holds a larger number than any key that irsad accepts.
// Call it before parsing a private key, because crypto/x509 can take minutes to validate a huge one.
func IsOversizedKey(der []byte) bool { return hasLargeNumber(der, maxNumberDepth) }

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

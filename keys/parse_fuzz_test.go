package keys_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

// fixedKey is the same in each of the fuzzer's processes. Its private number is SSS... in base64, however it is aligned.
var fixedKey = testkeys.Must(ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte{0x49, 0x24, 0x92}, 11)[:32]))

func jwksOf(key jose.JSONWebKey) []byte {
	return testkeys.Must(json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key}}))
}

// checkPublishable requires that the set's JWKS has only public members, and reads back as the same set.
func checkPublishable(t *testing.T, set keys.Set) {
	t.Helper()
	list := testkeys.Must(json.Marshal(set.Keys()))
	if again, err := keys.ParseJWKS([]byte(`{"keys":` + string(list) + "}")); err != nil || !again.Equal(set) {
		t.Fatalf("%s reads back as %v, %v", list, again, err)
	}
	var published []map[string]string
	if err := json.Unmarshal(list, &published); err != nil {
		t.Fatal(err)
	}
	for _, jwk := range published {
		for member := range jwk {
			if !slices.Contains([]string{"use", "kty", "kid", "alg", "n", "e", "crv", "x", "y"}, member) {
				t.Fatalf("%s has the member %s", list, member)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	der := testkeys.Must(x509.MarshalPKCS8PrivateKey(fixedKey))
	f.Add(der)
	f.Add([]byte(publicPEM(fixedKey) + block("PRIVATE KEY", der)))
	f.Add(testkeys.Must(os.ReadFile("testdata/rsa.pub")))
	f.Add(rsaOfBits(8192))
	f.Add(jwksOf(jose.JSONWebKey{Key: fixedKey, KeyID: `-"a'${b}\`}))
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := keys.Parse(data)
		if err == nil {
			checkPublishable(t, set)
		} else if strings.Contains(err.Error(), "SSSSSSSS") && !bytes.Contains(data, []byte(`"kid"`)) {
			t.Fatalf("the error quotes the private key: %v", err)
		}
	})
}

func FuzzParseJWKS(f *testing.F) {
	f.Add(jwksOf(jose.JSONWebKey{Key: fixedKey.Public(), KeyID: "a"}))
	f.Add(jwksOf(jose.JSONWebKey{Key: fixedKey, KeyID: "a"}))
	f.Add(jwksOf(jose.JSONWebKey{Key: rsaKey.Public(), KeyID: "a", Use: "sig"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := keys.ParseJWKS(data)
		if err != nil {
			return
		}
		checkPublishable(t, set)
		var verifiers jose.JSONWebKeySet
		isPrivate := func(key jose.JSONWebKey) bool { return !key.IsPublic() }
		if json.Unmarshal(data, &verifiers) == nil && slices.ContainsFunc(verifiers.Keys, isPrivate) {
			t.Fatal("a JWKS with a private key passed")
		}
	})
}

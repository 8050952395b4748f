package client

import (
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/irsad/irsad/internal/testkeys"
)

func tenantsKubeconfig(user string) []byte {
	return []byte("current-context: a\ncontexts: [{name: a, context: {cluster: a, user: a}}]\n" +
		"clusters: [{name: a, cluster: {server: 'https://a.example', certificate-authority-data: YQ==}}]\n" +
		"users: [{name: a, user: {" + user + "}}]\n")
}

func FuzzTenantsKubeconfig(f *testing.F) {
	for _, user := range []string{
		"token: s3cr3t",
		"client-certificate-data: YQ==, client-key-data: YQ==",
		"tokenFile: /a, exec: {command: a}, as: b",
	} {
		f.Add(tenantsKubeconfig(user))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := parseUntrusted(data)
		if err != nil {
			if strings.Contains(err.Error(), "s3cr3t") {
				t.Fatalf("the error quotes the token: %v", err)
			}
			return
		}
		allowed := &rest.Config{Host: config.Host, BearerToken: config.BearerToken, TLSClientConfig: rest.TLSClientConfig{
			ServerName: config.ServerName, CAData: config.CAData, CertData: config.CertData, KeyData: config.KeyData,
		}}
		if !reflect.DeepEqual(config, allowed) {
			t.Fatalf("the tenant has also set %+v", config)
		}
	})
}

// Aliases and huge keys would use up the memory or the time that a whole fleet shares.
func TestTenantsKubeconfigThatExplodesIsRefused(t *testing.T) {
	prime := new(big.Int).SetBit(big.NewInt(1), 16400, 1)
	giant := testkeys.Must(asn1.Marshal([]*big.Int{new(big.Int), big.NewInt(15), big.NewInt(3), big.NewInt(3), prime, prime}))
	withKey := func(der []byte) string {
		return "client-key-data: " + base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: der}))
	}
	for user, says := range map[string]string{
		"token: &a a, as-groups: [*a, *a]": "aliases",
		withKey(giant):                     "16384 bits",
		withKey([]byte{48, 0}):             "<nil>",
	} {
		if _, err := parseUntrusted(tenantsKubeconfig(user)); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%.40s: want %q, got %v", user, says, err)
		}
	}
}

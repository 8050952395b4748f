package client

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/irsad/irsad/internal/bounded"
	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/internal/yamlfile"
)

// maxKubeconfigSize has room for 5,000 clusters with their certificates.
const maxKubeconfigSize = 64 * bounded.MiB

// carefulRules load as kubectl does, but within limits, and with errors that hold no credential.
type carefulRules struct {
	*clientcmd.ClientConfigLoadingRules
	context string
}

func (r carefulRules) Load() (*clientcmdapi.Config, error) {
	config, err := r.merged()
	if err != nil {
		return nil, withoutContent(err)
	}
	return config, checkNamedFiles(config, cmp.Or(r.context, config.CurrentContext))
}

func (r carefulRules) merged() (*clientcmdapi.Config, error) {
	paths := r.GetLoadingPrecedence()
	for _, path := range paths {
		if file, err := os.Stat(path); err == nil && file.Mode().Type() == fs.ModeNamedPipe && len(paths) == 1 {
			return loadPipe(path)
		}
		if err := bounded.CheckFile(path, maxKubeconfigSize); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		data, _ := os.ReadFile(path) // client-go says what is wrong with one that cannot be read
		if err := checkAliases(data); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return r.ClientConfigLoadingRules.Load()
}

func loadPipe(path string) (*clientcmdapi.Config, error) {
	data, err := textfile.Read(path)
	if err = cmp.Or(err, checkAliases(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return clientcmd.Load(data)
}

// checkAliases spares the usual file, which has none, a second parse.
func checkAliases(data []byte) error {
	if !mayHaveAliases(data) {
		return nil
	}
	if _, err := yamlfile.Documents(data, ""); !errors.As(err, new(*yamlfile.SyntaxError)) {
		return err
	}
	return nil // client-go words that
}

func mayHaveAliases(data []byte) bool {
	return bytes.Contains(data, []byte("&")) && bytes.Contains(data, []byte("*"))
}

// hasOversizedKey reads PEM as crypto/tls does.
func hasOversizedKey(data []byte) bool {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if textfile.IsOversizedKey(block.Bytes) {
			return true
		}
	}
	return false
}

func checkNamedFiles(config *clientcmdapi.Config, context string) error {
	chosen := cmp.Or(config.Contexts[context], &clientcmdapi.Context{})
	server, user := cmp.Or(config.Clusters[chosen.Cluster], &clientcmdapi.Cluster{}), cmp.Or(config.AuthInfos[chosen.AuthInfo], &clientcmdapi.AuthInfo{})
	for _, path := range []string{server.CertificateAuthority, user.ClientCertificate, user.ClientKey, user.TokenFile} {
		if err := bounded.CheckFile(path, textfile.MaxSize); err != nil {
			return fmt.Errorf("its file %s: %w", path, err)
		}
	}
	return nil
}

// quotedContent is how client-go ends an error with all of a kubeconfig's users, or all that a plugin printed.
var quotedContent = regexp.MustCompile(`(?s)( in list: | in '|, key: |invalid map key: ).*`)

func withoutContent(err error) error {
	if text := err.Error(); quotedContent.MatchString(text) {
		return errors.New(quotedContent.ReplaceAllString(text, ""))
	}
	return err
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNotYet means that something which another program makes is not there so far.
var ErrNotYet = errors.New("does not exist yet")

// Unavailable returns a client whose every call fails with err.
func Unavailable(err error) *Client {
	return newClient(Options{load: func() (*rest.Config, Place, error) { return nil, Place{}, err }})
}

// ConnectUntrusted takes from a tenant's kubeconfig a server, a CA and inline credentials, and nothing else.
// Its connections end with ctx, and client-go's global cache holds neither them nor the credentials.
func ConnectUntrusted(ctx context.Context, kubeconfig []byte, options Options) (*Client, error) {
	config, err := parseUntrusted(kubeconfig)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil || server.Scheme != "https" || server.Hostname() == "" || server.User != nil || len(config.Host) > 1000 {
		return nil, errors.New("has no https server")
	}
	config.Proxy = http.ProxyFromEnvironment // a transport with a proxy function is never cached
	config.Dial = func(dialCtx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: options.Timeout}).DialContext(dialCtx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	config.Wrap(limitAnswers)
	place := Place{Server: config.Host, certificateName: server.Hostname()}
	if config.ServerName != "" {
		place.certificateName = config.ServerName
	}
	options.load = func() (*rest.Config, Place, error) { return rest.CopyConfig(config), place, nil }
	c := newClient(options)
	if _, err := c.connected(); err != nil {
		return nil, fmt.Errorf("cannot be used: %w", err)
	}
	return c, nil
}

func parseUntrusted(kubeconfig []byte) (*rest.Config, error) {
	if mayHaveAliases(kubeconfig) {
		return nil, errors.New("has both & and *, as YAML's aliases do, which irsad takes from no tenant; write it out in full")
	}
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("is no kubeconfig") // the parser would quote it
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("has no current context with a cluster and a user")
	}
	server, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	var refused string
	switch {
	case user.Exec != nil || user.AuthProvider != nil:
		refused = "a credential plugin"
	case user.TokenFile+user.ClientCertificate+user.ClientKey+server.CertificateAuthority != "":
		refused = "the path of a file"
	case hasOversizedKey(user.ClientKeyData):
		refused = "a key of over 16384 bits"
	case server.ProxyURL != "":
		refused = "a proxy-url"
	case server.InsecureSkipTLSVerify:
		refused = "insecure-skip-tls-verify"
	}
	if refused != "" {
		return nil, fmt.Errorf("has %s, which irsad takes from no tenant; give it certificate-authority-data, and a token or client-certificate-data", refused)
	}
	return &rest.Config{Host: server.Server, BearerToken: user.Token, TLSClientConfig: rest.TLSClientConfig{
		ServerName: server.TLSServerName, CAData: server.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
	}}, nil
}

// maxUntrustedAnswer is above the largest object that an API server stores.
const maxUntrustedAnswer = 2 << 20

// limitAnswers keeps one tenant's server from filling the memory that all share.
func limitAnswers(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil {
			response.Body = http.MaxBytesReader(nil, response.Body, maxUntrustedAnswer)
		}
		return response, err
	})
}

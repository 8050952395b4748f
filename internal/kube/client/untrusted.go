package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/irsad/irsad/internal/textfile"
)

// Unavailable returns a client whose every call fails with err.
func Unavailable(err error) *Client {
	return newClient(Options{load: func() (*rest.Config, Place, error) { return nil, Place{}, err }})
}

// ConnectUntrusted takes only a server, a CA and inline credentials from a tenant's kubeconfig.
// Its connections end with ctx, and client-go's global cache holds neither them nor the credentials.
// Its error is the rest of a sentence that starts with the name of the kubeconfig.
func ConnectUntrusted(ctx context.Context, kubeconfig []byte, options Options) (*Client, error) {
	config, err := parseUntrusted(kubeconfig)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil || server.Scheme != "https" || server.Hostname() == "" || server.User != nil || len(config.Host) > 1000 {
		return nil, errors.New("has no https server")
	}
	if err := refuseLinkLocal(server.Hostname()); err != nil { // A proxy would do the dialling, so this cannot wait for that.
		return nil, fmt.Errorf("cannot be used: %w", err)
	}
	config.Proxy = http.ProxyFromEnvironment // client-go never caches a transport that has a proxy function.
	config.Dial = func(dialCtx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: options.Timeout, Control: refuseLinkLocalSocket}).DialContext(dialCtx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	config.Wrap(redactResponses)
	place := Place{Server: config.Host, CertificateName: cmp.Or(config.ServerName, server.Hostname())}
	options.load = func() (*rest.Config, Place, error) { return rest.CopyConfig(config), place, nil }
	options.isUntrusted = true
	c := newClient(options)
	if _, err := c.kubeconfig.current(); err != nil {
		return nil, fmt.Errorf("cannot be used: %w", err)
	}
	return c, nil
}

// ec2Services has EC2's metadata service and its neighbours in IPv6, where they are not link-local.
var ec2Services = netip.MustParsePrefix("fd00:ec2::/32")

// refuseLinkLocal keeps a tenant from having irsad call what only its own node may reach, such as a cloud's metadata service.
func refuseLinkLocal(host string) error {
	address, _ := netip.ParseAddr(host) // A name gives the zero address, and is judged once it is resolved.
	address = address.Unmap().WithZone("")
	if address.IsLinkLocalUnicast() || ec2Services.Contains(address) {
		return fmt.Errorf("%s is a link-local address, which irsad does not call for a tenant; use the API server's own address", address)
	}
	return nil
}

// refuseLinkLocalSocket sees each address after its name was resolved, including those that a cluster announces for its replicas.
func refuseLinkLocalSocket(_, address string, _ syscall.RawConn) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	return refuseLinkLocal(host)
}

func parseUntrusted(kubeconfig []byte) (*rest.Config, error) {
	// A few aliases can expand to more memory than the whole fleet has.
	if bytes.Contains(kubeconfig, []byte("&")) && bytes.Contains(kubeconfig, []byte("*")) {
		return nil, errors.New("has both & and *, so it may use YAML aliases, which irsad does not accept from a tenant; write it out in full")
	}
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("is not a valid kubeconfig") // The parser's error would quote the credentials.
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("has no current context with a cluster and a user")
	}
	server := file.Clusters[current.Cluster]
	user := file.AuthInfos[current.AuthInfo]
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
		return nil, fmt.Errorf("has %s, which irsad does not accept from a tenant; "+
			"give it certificate-authority-data, and a token or client-certificate-data", refused)
	}
	return &rest.Config{
		Host:        server.Server,
		BearerToken: user.Token,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: server.TLSServerName,
			CAData:     server.CertificateAuthorityData,
			CertData:   user.ClientCertificateData,
			KeyData:    user.ClientKeyData,
		},
	}, nil
}

// hasOversizedKey uses pem.Decode, and not textfile.PEM, so that it sees the same blocks as crypto/tls will.
func hasOversizedKey(data []byte) bool {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if textfile.IsOversizedKey(block.Bytes) {
			return true
		}
	}
	return false
}

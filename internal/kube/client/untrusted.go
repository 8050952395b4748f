package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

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
	config.Wrap(screenAnswers)
	place := Place{Server: config.Host, CertificateName: server.Hostname()}
	if config.ServerName != "" {
		place.CertificateName = config.ServerName
	}
	options.load = func() (*rest.Config, Place, error) { return rest.CopyConfig(config), place, nil }
	options.isUntrusted = true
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

// screenAnswers keeps a server's own words out of errors. A tenant can point its kubeconfig at any server that irsad
// can reach, and reads irsad's errors in its Events, so an echoed answer would let it read that server.
// It also reads each answer whole, within a limit, so that one server cannot fill the memory that all tenants share.
func screenAnswers(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, screenFailure(request.Context(), err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(io.LimitReader(response.Body, maxUntrustedAnswer+1))
		switch {
		case err != nil:
			return nil, screenFailure(request.Context(), err)
		case response.StatusCode < http.StatusOK || response.StatusCode > http.StatusPartialContent: // as client-go has it
			body, err = json.Marshal(screenStatus(request, response.StatusCode, body))
		case len(body) > maxUntrustedAnswer:
			err = errors.New("its answer is larger than the limit of 2 MiB")
		}
		if err != nil {
			return nil, err
		}
		// These two headers are only ever parsed as a time and a number. Others, such as Location, end up in errors.
		header := http.Header{"Content-Type": {"application/json"}, "Date": response.Header["Date"], "Retry-After": response.Header["Retry-After"]}
		return &http.Response{
			StatusCode: response.StatusCode, Header: header, Request: request,
			Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
		}, nil
	})
}

// screenStatus restates a refusal in irsad's words. Package apierrors tells NotFound, Forbidden, Conflict and the rest
// by the code when there is no reason. AlreadyExists shares its code with Conflict, so that reason is kept.
func screenStatus(request *http.Request, code int, body []byte) metav1.Status {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure,
		Code:     int32(code), //nolint:gosec // A status code has three digits.
		Message:  fmt.Sprintf("the server answered %s %s with %d %s", request.Method, request.URL.Path, code, http.StatusText(code)),
	}
	var sent metav1.Status
	err := json.Unmarshal(body, &sent)
	if err == nil && code == http.StatusConflict && sent.Reason == metav1.StatusReasonAlreadyExists {
		status.Reason = sent.Reason
	}
	return status
}

// screenFailure keeps the errors of the network, whose text is the operating system's. Those of TLS and HTTP quote
// the server: the names in its certificate, the first line of another protocol, or a header that cannot be parsed.
func screenFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network
	}
	if !IsCertificateError(err) {
		return errors.New("it closed the connection, or does not answer in HTTPS")
	}
	cause := "it is expired, or otherwise not valid"
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		cause = "it is signed by an unknown authority; check the kubeconfig's certificate-authority-data"
	case errors.As(err, new(x509.HostnameError)):
		cause = "it is for another host; check the kubeconfig's server and tls-server-name"
	}
	return &tls.CertificateVerificationError{Err: errors.New(cause)}
}

// screenDecoding is for the error of parsing an answer, as parsers quote what they cannot read.
func (c *Client) screenDecoding(err error) error {
	if err == nil || !c.options.isUntrusted {
		return err
	}
	return errors.New("its answer is not one that a Kubernetes API server gives; check the kubeconfig's server")
}

var plainIssuerURL = regexp.MustCompile(`^https://[\w.:/~%\[\]-]{1,247}$`)

// ScreenIssuer returns an issuer URL that a server has named, or "" if a tenant's server has put other text in its place.
func (c *Client) ScreenIssuer(named string) string {
	if c.options.isUntrusted && !plainIssuerURL.MatchString(named) {
		return ""
	}
	return named
}

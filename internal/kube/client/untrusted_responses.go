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
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/internal/bounded"
)

// maxUntrustedResponse is above the size of the largest object that an API server stores.
const maxUntrustedResponse = 2 << 20

// redactResponses keeps a server's own words out of errors. A tenant can point its kubeconfig at any server that irsad
// can reach, and reads irsad's errors in its Events, so a quoted response would let it read that server.
// It also reads each response whole, within a limit, so that one server cannot fill the memory that all tenants share.
func redactResponses(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, redactTransportError(request.Context(), err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(io.LimitReader(response.Body, maxUntrustedResponse+1))
		switch {
		case err != nil:
			return nil, redactTransportError(request.Context(), err)
		case response.StatusCode < http.StatusOK || response.StatusCode > http.StatusPartialContent: // client-go takes these for errors.
			body, err = json.Marshal(redactStatus(request, response.StatusCode, body))
		case len(body) > maxUntrustedResponse:
			err = fmt.Errorf("%w of 2 MiB", bounded.ErrTooLarge) // A list then asks for smaller pages.
		}
		if err != nil {
			return nil, err
		}
		// Date and Retry-After are only ever parsed as a time and a number. Other headers, such as Location, end up in errors.
		header := http.Header{
			"Content-Type": {"application/json"},
			"Date":         response.Header["Date"],
			"Retry-After":  response.Header["Retry-After"],
		}
		return &http.Response{
			StatusCode:    response.StatusCode,
			Header:        header,
			Request:       request,
			Body:          io.NopCloser(bytes.NewReader(body)),
			ContentLength: int64(len(body)),
		}, nil
	})
}

// redactStatus restates a refusal in irsad's words. Package apierrors tells NotFound, Forbidden, Conflict and the rest
// by the code when there is no reason. AlreadyExists shares its code with Conflict, so that reason is kept.
func redactStatus(request *http.Request, code int, body []byte) metav1.Status {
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

// redactTransportError keeps network errors, whose text comes from the operating system. It replaces TLS and HTTP errors, which
// quote the server: the names in its certificate, the first line of another protocol, or a header that cannot be parsed.
func redactTransportError(ctx context.Context, err error) error {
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

// redactDecodeError replaces the error of parsing a response from a tenant's server, because parsers quote what they cannot read.
func (c *Client) redactDecodeError(err error) error {
	if err == nil || !c.options.isUntrusted {
		return err
	}
	return errors.New("its answer is not one that a Kubernetes API server gives; check the kubeconfig's server")
}

var plainIssuerURL = regexp.MustCompile(`^https://[\w.:/~%\[\]-]{1,247}$`)

// RedactIssuer returns the issuer URL that a server has named, or "" if a tenant's server has put other text in its place.
func (c *Client) RedactIssuer(named string) string {
	if c.options.isUntrusted && !plainIssuerURL.MatchString(named) {
		return ""
	}
	return named
}

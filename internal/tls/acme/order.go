package acme

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/crypto/acme"

	"github.com/irsad/irsad/internal/bounded"
)

var errNoChallenge = errors.New("the CA does not offer the challenge tls-alpn-01")

// order returns a chain and its key, in PEM. s holds the claim.
func (k *keeper) order(ctx context.Context, s stored) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	client := &acme.Client{Key: s.accountKey, DirectoryURL: k.Directory, UserAgent: "irsad", HTTPClient: k.httpClient(), RetryBackoff: retryRequest}
	defer client.HTTPClient.CloseIdleConnections()

	if err := k.register(ctx, client); err != nil {
		return "", err
	}
	order, err := client.AuthorizeOrder(ctx, acme.DomainIDs(k.Host))
	if err != nil {
		return "", err
	}
	for _, url := range order.AuthzURLs {
		if err := k.authorize(ctx, client, url, s.Claim); err != nil {
			return "", err
		}
	}
	if order, err = client.WaitOrder(ctx, order.URI); err != nil {
		return "", err
	}
	return k.finalize(ctx, client, order)
}

func (m *Manager) httpClient() *http.Client {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, ca := range m.CAs {
		roots.AddCert(ca)
	}
	return &http.Client{Transport: boundedTransport{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}}}
}

// A boundedTransport limits the CA's answers. The library does so for certificates alone.
type boundedTransport struct{ *http.Transport }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = bounded.NewBody(response.Body, bounded.MiB)
	}
	return response, err
}

// retryRequest covers a stale nonce or a hiccup. All else is for the backoff that replicas share.
func retryRequest(attempt int, _ *http.Request, response *http.Response) time.Duration {
	if attempt > 5 || response.StatusCode == http.StatusTooManyRequests {
		return 0
	}
	return time.Duration(attempt) * 200 * time.Millisecond
}

// register finds the key's account, or makes it.
func (k *keeper) register(ctx context.Context, client *acme.Client) error {
	account := &acme.Account{}
	if k.Email != "" {
		account.Contact = []string{"mailto:" + k.Email}
	}
	_, err := client.Register(ctx, account, acme.AcceptTOS)
	if !errors.Is(err, acme.ErrAccountAlreadyExists) {
		return err
	}
	if k.Email != "" {
		if _, err := client.UpdateReg(ctx, account); err != nil {
			k.Log.Warn("the CA did not take --acme-email", "error", err)
		}
	}
	return nil
}

func (k *keeper) authorize(ctx context.Context, client *acme.Client, url, claim string) error {
	authorization, err := client.GetAuthorization(ctx, url)
	if err != nil || authorization.Status == acme.StatusValid {
		return err
	}
	i := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == "tls-alpn-01" })
	if i < 0 {
		return errNoChallenge
	}
	challenge := authorization.Challenges[i]
	if err := k.amend(ctx, claim, func(r *record) { r.Token = challenge.Token }); err != nil {
		return storeError{err}
	}
	if _, err := client.Accept(ctx, challenge); err != nil {
		return err
	}
	_, err = client.WaitAuthorization(ctx, url)
	return err
}

func (k *keeper) finalize(ctx context.Context, client *acme.Client, order *acme.Order) (string, error) {
	key, encoded, err := newKey()
	if err != nil {
		return "", err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{k.Host}}, key)
	if err != nil {
		return "", err
	}
	chain, _, err := client.CreateCertFromOrder(ctx, order, request, true)
	if err != nil {
		return "", err
	}
	for _, der := range chain {
		encoded += encodePEM("CERTIFICATE", der)
	}
	certificate, err := parseCertificate(encoded)
	if err == nil {
		err = certificate.Leaf.VerifyHostname(k.Host)
	}
	if err != nil {
		return "", fmt.Errorf("the CA sent another certificate than was ordered: %w", err)
	}
	return encoded, nil
}

package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
)

const webhookDialTimeout = 5 * time.Second

const fixCABundle = "Put the CA of the webhook's certificate into caBundle, and keep GitOps tools from overwriting it. " +
	"irsad's webhook sets caBundle itself when it uses its own CA."

func (c *checker) checkWebhookCertificate(ctx context.Context) Check {
	if c.isDryRunInjected() || len(c.webhooks) == 0 {
		return skip("%s", cmp.Or(c.reasonToSkipInjection(), "checked only when a webhook that irsad recognises fails to inject the role"))
	}
	hook := c.webhooks[len(c.webhooks)-1]
	caBundle := pki.ParseBundle(hook.ClientConfig.CABundle)
	isCurrent := func(ca *x509.Certificate) bool { return time.Now().Before(ca.NotAfter) }
	address, host := c.webhookAddress(hook)
	switch {
	case len(caBundle) == 0 && hook.ClientConfig.Service != nil:
		return fail("the caBundle of %.100s has no certificate", hook.Name).withFix(fixCABundle)
	case len(caBundle) > 0 && !slices.ContainsFunc(caBundle, isCurrent):
		return fail("the caBundle of %.100s expired at %s", hook.Name, formatTime(caBundle[0].NotAfter)).withFix(fixCABundle)
	case address == "":
		return skip("the caBundle has not expired; run doctor inside the cluster to compare it with the certificate of %s", host)
	}

	chain, err := fetchChain(ctx, address, host)
	if err != nil {
		return warn("this machine cannot reach the webhook: %v", err).withFix("Check that the webhook runs.")
	}
	var roots *x509.CertPool // With no caBundle, the API server uses its system's roots, and so does doctor.
	if len(caBundle) > 0 {
		roots = poolOf(caBundle...)
	}
	served := response{Answer: issuer.Answer{Host: host, Certificates: chain}}
	if err := served.verify(roots); err != nil {
		return fail("%s serves a certificate from %.100q, which the caBundle of %.100s does not trust: %v",
			address, chain[0].Issuer, hook.Name, err).withFix(fixCABundle)
	}
	return pass("the caBundle trusts the certificate at %s", address)
}

// webhookAddress returns the address to dial, and the name that the certificate must have.
// The address is "" for a Service, unless doctor runs in the cluster too.
func (c *checker) webhookAddress(hook webhook) (address, host string) {
	if service := hook.ClientConfig.Service; service != nil {
		host = service.Name + "." + service.Namespace + ".svc"
		if c.Cluster.Place().PodNamespace == "" {
			return "", host
		}
		return net.JoinHostPort(host, strconv.Itoa(cmp.Or(service.Port, 443))), host
	}
	parsed, err := url.Parse(hook.ClientConfig.URL)
	if err != nil {
		return "", ""
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")), parsed.Hostname()
}

// fetchChain returns the certificates that a TLS server sends, without verifying them.
func fetchChain(ctx context.Context, address, host string) ([]*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, webhookDialTimeout)
	defer cancel()
	config := &tls.Config{ServerName: host, InsecureSkipVerify: true} //nolint:gosec // Nothing is sent, and the caller verifies the chain.
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates, nil
}

package config

import (
	"cmp"
	"errors"
	"net/mail"
	"net/netip"
	"net/url"
	"strings"
)

const letsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"

// Serving holds the settings with which irsad serves the documents itself.
type Serving struct {
	Listen          string
	TLSCert, TLSKey string

	ACME                     bool
	ACMEEmail, ACMEDirectory string
	PlainHTTP                bool
}

func (c *Config) servingSettings() []setting {
	return []setting{
		{Hosting, "listen", one(&c.Listen, parseAddress), "the `ADDRESS` on which irsad run serves the issuer, such as :443"},
		{Hosting, "tls-cert", path(&c.TLSCert), "the certificate chain `FILE` to serve, reloaded on change (default: irsad's own CA)"},
		{Hosting, "tls-key", path(&c.TLSKey), "private key `FILE` of --tls-cert"},
		{Hosting, "acme", boolean(&c.ACME), "get and renew the certificate by ACME; passing this agrees to the CA's terms of service"},
		{Hosting, "acme-email", one(&c.ACMEEmail, parseEmail), "the contact `ADDRESS` of the ACME account"},
		{Hosting, "acme-directory", one(&c.ACMEDirectory, parseDirectory), "the ACME CA's directory `URL` (default: Let's Encrypt's)"},
		{Hosting, "plain-http", boolean(&c.PlainHTTP), "serve without TLS, behind a proxy that terminates TLS"},
	}
}

func (c *Config) servingRules() []rule {
	var host, port string
	// An issuer URL that does not parse gets its own error later.
	if issuer, err := url.Parse(c.IssuerURL); err == nil {
		host, port = issuer.Hostname(), issuer.Port()
	}
	_, ipErr := netip.ParseAddr(host)
	return []rule{
		{c.Listen != "" && c.Bucket == "" && c.IssuerURL == "",
			"--listen needs --issuer-url: the public https address at which STS reaches this server"},
		{(c.TLSCert == "") != (c.TLSKey == ""), "--tls-cert and --tls-key go together; pass both, or neither to use irsad's own CA"},
		{c.ACME && c.PlainHTTP, "--acme makes irsad terminate TLS, and --plain-http leaves that to a proxy; choose one"},
		{c.ACME && c.TLSCert != "", "--acme and --tls-cert are two sources of a certificate; choose one"},
		{c.PlainHTTP && c.TLSCert != "", "--plain-http serves no certificate; move the one in --tls-cert to the proxy, or remove --plain-http"},
		{c.ACME && c.Listen == "", "--acme is for serving; add --listen, such as :443"},
		{c.PlainHTTP && c.Listen == "", "--plain-http is for serving; add --listen, such as 127.0.0.1:8080"},
		{!c.ACME && (c.ACMEEmail != "" || c.ACMEDirectory != ""),
			"--acme-email and --acme-directory do nothing alone; add --acme, which agrees to the CA's terms of service"},
		{c.ACME && ipErr == nil, "--acme orders a certificate for a host name, but --issuer-url has an IP address; use a name"},
		{c.ACME && port != "", "--acme is validated on port 443 only, but --issuer-url has a port; remove it"},
	}
}

// HasOwnCA reports whether the served certificate comes from a CA that irsad makes.
func (s Serving) HasOwnCA() bool { return s.Listen != "" && s.TLSCert == "" && !s.ACME && !s.PlainHTTP }

// Directory returns the URL of the ACME CA's directory.
func (s Serving) Directory() string { return cmp.Or(s.ACMEDirectory, letsEncrypt) }

// parseEmail accepts only an address that needs no escaping in a mailto URL.
func parseEmail(text string) (string, error) {
	if address, err := mail.ParseAddress(text); err != nil || address.Address != text || strings.ContainsAny(text, "?#%") {
		return "", errors.New("must be one plain address, such as ops@example.com")
	}
	return text, nil
}

func parseDirectory(text string) (string, error) {
	if parsed, err := url.Parse(text); err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil {
		return "", errors.New("must be an https URL with no user name, such as " + letsEncrypt)
	}
	return text, nil
}

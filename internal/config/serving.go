package config

// Serving is how irsad serves the documents itself.
type Serving struct {
	Listen          string
	TLSCert, TLSKey string
}

func (c *Config) servingSettings() []setting {
	return []setting{
		{Hosting, "listen", one(&c.Listen, parseAddress), "serve the documents over HTTPS on `ADDRESS`, such as :443"},
		{Hosting, "tls-cert", path(&c.TLSCert), "the certificate chain `FILE` to serve, reloaded on change (default: irsad's own CA)"},
		{Hosting, "tls-key", path(&c.TLSKey), "private key `FILE` of --tls-cert"},
	}
}

func (c *Config) servingRules() []rule {
	return []rule{
		{c.Listen != "" && c.IssuerURL == "", "--listen needs --issuer-url: the public https address at which STS reaches this server"},
		{(c.TLSCert == "") != (c.TLSKey == ""), "--tls-cert and --tls-key go together; pass both, or neither to use irsad's own CA"},
	}
}

// HasOwnCA reports whether the served certificate comes from a CA that irsad makes.
func (s Serving) HasOwnCA() bool { return s.Listen != "" && s.TLSCert == "" }

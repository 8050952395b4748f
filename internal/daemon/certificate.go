package daemon

import (
	"context"
	"time"

	"github.com/irsad/irsad/internal/acme"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/reconcile"
)

const certificatePoll = 500 * time.Millisecond

// keepCertificate calls changed for a new one, whose CA may need a new thumbprint.
func (d *daemon) keepCertificate(ctx context.Context, server *reconcile.Server, c config.Serving, mayOrder func() bool, changed func()) {
	if server.ACME != nil {
		server.ACME.Keep(ctx, acme.Hooks{MayOrder: mayOrder, Changed: changed, Log: d.log})
		return
	}
	var lastProblem string
	every(ctx, certificatePoll, func() {
		isNew, err := false, server.RenewCertificate(time.Now())
		if c.TLSCert != "" {
			isNew, err = server.Certificate.Reload(c.TLSCert, c.TLSKey)
		}
		switch {
		case err == nil:
			lastProblem = ""
		case err.Error() != lastProblem:
			lastProblem = err.Error()
			d.log.Warn("keeping the certificate in use", "error", lastProblem)
		}
		if isNew {
			d.log.Info("certificate reloaded", "not_after", server.Certificate.Current().Leaf.NotAfter)
			changed()
		}
	})
}

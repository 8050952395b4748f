package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/irsad/irsad/internal/account"
	"github.com/irsad/irsad/internal/distro"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
)

// load takes a socket from systemd as --listen.
func (d *daemon) load() (*setup.Setup, error) {
	s, err := d.Load(func(name string) string {
		if name == "IRSAD_LISTEN" && d.passed != nil {
			return d.passed.Addr().String()
		}
		return os.Getenv(name)
	})
	if err != nil && d.passed != nil {
		return nil, fmt.Errorf("%w (irsad.socket counts as --listen)", err)
	}
	if err == nil {
		s.Say = func(text string) {
			d.log.Info(text)
			notifyStatus(text)
		}
	}
	return s, err
}

// supervise runs one worker at a time. first is nil until the node has a key file.
func (d *daemon) supervise(ctx context.Context, s *setup.Setup, first *worker, hangups <-chan os.Signal) error {
	for w := first; ; {
		workCtx, stop := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- d.work(workCtx, s, w) }()

		var next *worker
		for next == nil {
			select {
			case err := <-ended:
				stop()
				return err
			case <-hangups:
				next = d.reload()
			}
		}
		stop()
		<-ended
		w = next
	}
}

func (d *daemon) work(ctx context.Context, s *setup.Setup, w *worker) (err error) {
	if w == nil {
		if err = s.AwaitNode(ctx); err == nil {
			w, err = d.newWorker(s)
		}
	}
	if errors.Is(err, distro.ErrNotFound) {
		return nil // the wait ends that way only with ctx
	}
	if err != nil {
		return err
	}
	return w.run(ctx)
}

// reload returns nil if the running settings must stay.
func (d *daemon) reload() *worker {
	notifyReloading()
	w, err := d.reloadedWorker()
	if err != nil {
		d.log.Error("reload refused; the running settings stay", "error", account.Plain(err))
		d.metrics.reloads.WithLabelValues("failure").Inc()
		notifyReady("reload refused, and the running settings stay: " + account.Plain(err))
		return nil
	}
	d.level.Set(w.config.LogLevel)
	d.log.Info("reloaded")
	d.metrics.reloads.WithLabelValues("success").Inc()
	notifyReady("reloaded")
	return w
}

func (d *daemon) reloadedWorker() (*worker, error) {
	s, err := d.load()
	if err != nil {
		return nil, err
	}
	if c := s.Config(); c.Listen != d.started.Listen || c.MetricsListen != d.started.MetricsListen || c.LogFormat != d.started.LogFormat {
		return nil, errors.New("listen, metrics-listen and log-format change only with a restart")
	}
	w, err := d.newWorker(s)
	if err != nil {
		return nil, err
	}
	if _, err := w.reconciler.Sources.FileKeys(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Flags are read again, but their consent was for the start.
	w.reconciler.Consent, w.established = reconcile.Consent{}, true
	return w, nil
}

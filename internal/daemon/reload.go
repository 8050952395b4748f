package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/distro"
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

// A shift is one reading of the settings. Its worker is nil until the node has a key file.
type shift struct {
	setup  *setup.Setup
	worker *worker
}

func (d *daemon) newShift(s *setup.Setup) (*shift, error) {
	w, err := d.newWorker(s)
	if errors.Is(err, distro.ErrNotFound) && d.running.Load() == nil {
		err = nil
	}
	return &shift{setup: s, worker: w}, err
}

// supervise runs one shift at a time.
func (d *daemon) supervise(ctx context.Context, current *shift, hangups <-chan os.Signal) error {
	for {
		shiftCtx, stop := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- d.work(shiftCtx, *current) }()

		var next *shift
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
		// Only now that the last pass has ended is all known that it has learnt.
		if running := d.running.Load(); running != nil && next.worker != nil {
			next.worker.reconciler.Succeed(running.reconciler)
		}
		current = next
	}
}

func (d *daemon) work(ctx context.Context, s shift) (err error) {
	if s.worker == nil {
		if err = s.setup.AwaitNode(ctx); err == nil {
			s.worker, err = d.newWorker(s.setup)
		}
	}
	if errors.Is(err, distro.ErrNotFound) {
		return nil // the wait ends that way only with ctx
	}
	if err != nil {
		return err
	}
	return s.worker.run(ctx)
}

// reload returns nil if the running settings must stay.
func (d *daemon) reload() *shift {
	notifyReloading()
	next, err := d.reloadedShift()
	if err != nil {
		d.log.Error("reload refused; the running settings stay", "error", plan.Message(err))
		d.metrics.reloads.WithLabelValues("failure").Inc()
		notifyReady("reload refused, and the running settings stay: " + plan.Message(err))
		return nil
	}
	d.level.Set(next.setup.Config().LogLevel)
	d.log.Info("reloaded")
	d.metrics.reloads.WithLabelValues("success").Inc()
	notifyReady("reloaded")
	return next
}

func (d *daemon) reloadedShift() (*shift, error) {
	s, err := d.load()
	if err != nil {
		return nil, err
	}
	if c := s.Config(); c.Listen != d.started.Listen || c.MetricsListen != d.started.MetricsListen || c.LogFormat != d.started.LogFormat {
		return nil, errors.New("listen, metrics-listen and log-format change only with a restart")
	}
	if c := s.Config(); c.ACME != d.started.ACME || c.PlainHTTP != d.started.PlainHTTP {
		return nil, errors.New("acme and plain-http change only with a restart")
	}
	next, err := d.newShift(s)
	running := d.running.Load()
	if err != nil || running == nil || next.worker == nil {
		return next, err
	}
	// Flags are read again, but their consent was for the start.
	next.worker.reconciler.Consent = reconcile.Consent{}
	return next, next.worker.canReplace(running)
}

// canReplace refuses settings with which an issuer would stop following its keys.
func (w *worker) canReplace(running *worker) error {
	now, was := w.reconciler, running.reconciler
	if now.Issuer != was.Issuer || fmt.Sprint(now.Ledger) != fmt.Sprint(was.Ledger) {
		return errors.New("the issuer URL, the JWKS path and the ledger's place change only with a restart")
	}
	for _, path := range w.namedFiles() {
		if _, err := os.Stat(path); err != nil && !slices.Contains(running.namedFiles(), path) {
			return fmt.Errorf("%w; check the path", err)
		}
	}
	if _, err := now.Sources.FileKeys(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return now.Sources.Check()
}

func (w *worker) namedFiles() []string {
	if w.config.Kubeconfig == "" {
		return w.config.KeyFiles
	}
	return append(slices.Clone(w.config.KeyFiles), w.config.Kubeconfig)
}

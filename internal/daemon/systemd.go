package daemon

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// stuckAfter is longer than any pass whose every call times out.
const stuckAfter = 15 * time.Minute

// notify does nothing outside systemd, and nothing depends on its success.
func notify(lines ...string) { _, _ = systemd.SdNotify(false, strings.Join(lines, "\n")) }

// status is one line, as a line break would begin another message to systemd.
func status(text string) string {
	return fmt.Sprintf("STATUS=%.900s", strings.Join(strings.Fields(text), " "))
}

func notifyStatus(text string) { notify(status(text)) }
func notifyReady(text string)  { notify(systemd.SdNotifyReady, status(text)) }
func notifyReloading()         { notify(systemd.SdNotifyReloading) }

// ReportFailure leaves the cause of an exit in `systemctl status`.
func ReportFailure(cause string) { notifyStatus(cause) }

// feedWatchdog depends on neither AWS nor the cluster, only on passes ending.
func (d *daemon) feedWatchdog(ctx context.Context) {
	defer notify(systemd.SdNotifyStopping)
	timeout, err := systemd.SdWatchdogEnabled(false)
	if err != nil || timeout == 0 {
		<-ctx.Done()
		return
	}
	every(ctx, timeout/3, func() {
		if began := d.passBegan.Load(); began == 0 || time.Since(time.Unix(began, 0)) < stuckAfter {
			notify(systemd.SdNotifyWatchdog)
		}
	})
}

// passedSocket returns nil unless systemd started irsad with one.
func passedSocket() (net.Listener, error) {
	listeners, err := activation.Listeners()
	if err != nil || len(listeners) == 0 {
		return nil, err
	}
	if len(listeners) > 1 || listeners[0] == nil {
		return nil, fmt.Errorf("systemd passed %d sockets; irsad.socket must have exactly one ListenStream", len(listeners))
	}
	return listeners[0], nil
}

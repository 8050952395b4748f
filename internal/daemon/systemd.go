package daemon

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	systemd "github.com/coreos/go-systemd/v22/daemon"
	"k8s.io/apimachinery/pkg/util/wait"
)

// stuckAfter is longer than a pass takes even if every one of its calls times out.
const stuckAfter = 15 * time.Minute

// notify does nothing outside systemd, and nothing depends on its success.
func notify(lines ...string) { _, _ = systemd.SdNotify(false, strings.Join(lines, "\n")) }

// statusLine makes text one line, as a line break would begin another message to systemd.
func statusLine(text string) string {
	return fmt.Sprintf("STATUS=%.900s", strings.Join(strings.Fields(text), " "))
}

func notifyStatus(text string) { notify(statusLine(text)) }
func notifyReady(text string)  { notify(systemd.SdNotifyReady, statusLine(text)) }
func notifyReloading()         { notify(systemd.SdNotifyReloading) }

// ReportFailure leaves the cause of an exit in `systemctl status`.
func ReportFailure(cause string) { notifyStatus(cause) }

// feedWatchdog tells systemd that the daemon is alive for as long as its passes end. They need not succeed.
func (d *daemon) feedWatchdog(ctx context.Context) {
	defer notify(systemd.SdNotifyStopping)
	timeout, err := systemd.SdWatchdogEnabled(false)
	if err != nil || timeout == 0 {
		<-ctx.Done()
		return
	}
	wait.UntilWithContext(ctx, func(context.Context) {
		began := d.passBegan.Load()
		if began == 0 || time.Since(time.Unix(began, 0)) < stuckAfter {
			notify(systemd.SdNotifyWatchdog)
		}
	}, timeout/3)
}

// activatedSocket returns the listener from systemd's socket activation, or nil if there is none.
func activatedSocket() (net.Listener, error) {
	listeners, err := activation.Listeners()
	if err != nil || len(listeners) == 0 {
		return nil, err
	}
	if len(listeners) > 1 || listeners[0] == nil {
		return nil, fmt.Errorf("systemd passed %d sockets; irsad.socket must have exactly one ListenStream", len(listeners))
	}
	return listeners[0], nil
}

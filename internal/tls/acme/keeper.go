package acme

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/irsad/irsad/internal/store"
)

const (
	// The store is read at busyPoll while a certificate is wanted, and else at idlePoll.
	busyPoll = 500 * time.Millisecond
	idlePoll = 30 * time.Second

	orderTimeout = 2 * time.Minute
	// claimTime is how long the others wait for a process that died while ordering.
	claimTime   = orderTimeout + time.Minute
	saveTimeout = 5 * time.Second

	firstBackoff = 10 * time.Second
	maxBackoff   = 30 * time.Minute
)

// Hooks tie Keep to the daemon.
type Hooks struct {
	// MayOrder reports whether the CA's validation could be routed here yet.
	MayOrder func() bool
	// Changed is called for each new Status.
	Changed func()
	Log     *slog.Logger
}

// A keeper is the state of one call of Keep.
type keeper struct {
	*Manager
	Hooks
	// These let a process act on a change of directory once, so that old and new
	// replicas do not take turns to replace each other's certificate.
	hasOrdered, hadOwnCertificate bool
	// unsaved is a certificate that the store has yet to take.
	unsaved string
}

// Keep serves the stored certificate, and orders one when it is missing or due, until ctx ends.
func (m *Manager) Keep(ctx context.Context, hooks Hooks) {
	k := &keeper{Manager: m, Hooks: hooks}
	if err := m.serveSpare(ctx); err != nil {
		k.Log.Warn("this node's copy of the certificate is of no use", "error", err)
	}
	k.report("")
	for {
		wait, err := k.step(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrConflict) {
			k.report(err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(wait, busyPoll)):
		}
	}
}

// step returns how long there is nothing to do.
func (k *keeper) step(ctx context.Context) (time.Duration, error) {
	if err := k.save(ctx); err != nil {
		return 0, err
	}
	s, err := k.read(ctx)
	if err != nil {
		return 0, err
	}
	k.use(ctx, s)
	k.hasRead.Store(true)
	k.report(s.problemAt(k.Directory))

	if s.certificate != nil && k.hadOwnCertificate {
		if left := time.Until(renewalTime(s.certificate.Leaf)); left > 0 {
			return min(left, idlePoll), nil
		}
	}
	isNewDirectory := s.Directory != k.Directory && !k.hasOrdered && s.Claim == ""
	// A pause that follows another host's certificate is not this one's.
	isNewHost := s.Certificate != "" && s.certificate == nil && s.Attempts == 0 && !k.hasOrdered && !k.hadOwnCertificate
	if s.isPaused() && !isNewDirectory && !isNewHost || !k.MayOrder() {
		return 0, nil
	}
	return 0, k.renew(ctx, s)
}

func renewalTime(leaf *x509.Certificate) time.Time { return leaf.NotAfter.Add(-lastThird(leaf)) }

func lastThird(leaf *x509.Certificate) time.Duration { return leaf.NotAfter.Sub(leaf.NotBefore) / 3 }

func (k *keeper) use(ctx context.Context, s stored) {
	if s.certificate == nil {
		return
	}
	k.hadOwnCertificate = k.hadOwnCertificate || s.IssuedBy == k.Directory
	if !k.Serving.Use(s.certificate) {
		return
	}
	k.Log.Info("serving a certificate from ACME", "not_after", s.certificate.Leaf.NotAfter, "renewal", renewalTime(s.certificate.Leaf))
	if err := k.keepSpare(ctx, s.Certificate); err != nil {
		k.Log.Warn("irsad could not keep this node's copy of the certificate", "error", err)
	}
}

func (k *keeper) report(problem string) {
	status := Status{Problem: problem}
	if current := k.Serving.Current(); current != nil {
		status.NotAfter = current.Leaf.NotAfter
	}
	if last := k.status.Swap(&status); last != nil && (last.Problem != problem || !last.NotAfter.Equal(status.NotAfter)) {
		k.Changed()
	}
}

// renew orders only if it wins the claim. An attempt is counted before it is made,
// so that a process that keeps crashing backs off too.
func (k *keeper) renew(ctx context.Context, s stored) (err error) {
	if s.accountKey == nil {
		if s.accountKey, s.AccountKey, err = newKey(); err != nil {
			return err
		}
	}
	if s.Directory != k.Directory && !k.hasOrdered {
		s.Attempts, s.Problem = 0, ""
	}
	s.Directory, s.Claim, s.Token = k.Directory, rand.Text(), ""
	s.Attempts++
	s.pause(max(claimTime, backoff(s.Attempts)))
	if err := k.write(ctx, s); err != nil {
		return err
	}
	k.hasOrdered = true

	k.Log.Info("ordering a certificate", "host", k.Host, "directory", k.Directory, "attempt", s.Attempts)
	k.unsaved, err = k.order(ctx, s)
	isStopping := ctx.Err() != nil
	// Even a process that is stopping leaves the outcome for the others.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	if err == nil {
		return k.save(ctx)
	}
	problem, pause := s.Problem, max(backoff(s.Attempts), retryAfter(err))
	if !isStopping {
		problem = k.explain(err)
		k.Log.Error("the order failed", "error", problem, "retry_in", pause.String())
	}
	return k.amend(ctx, s.Claim, func(r *record) {
		r.Claim, r.Token, r.Problem = "", "", problem
		r.pause(pause)
	})
}

// backoff stays within Let's Encrypt's five failed validations an hour.
func backoff(attempts int) time.Duration {
	pause := firstBackoff
	for ; attempts > 1 && pause < maxBackoff; attempts-- {
		pause *= 4
	}
	return min(pause, maxBackoff)
}

// save serves a new certificate before it stores it, and needs no claim: CAs ration
// certificates, so none is thrown away for a store that was down.
func (k *keeper) save(ctx context.Context) error {
	if k.unsaved == "" {
		return nil
	}
	certificate, err := parseCertificate(k.unsaved)
	if err != nil {
		return err
	}
	issued := record{Certificate: k.unsaved, IssuedBy: k.Directory, Directory: k.Directory}
	k.use(ctx, stored{record: issued, certificate: certificate})

	s, err := k.read(ctx)
	if issued.AccountKey = s.AccountKey; err == nil && s.accountKey == nil {
		_, issued.AccountKey, err = newKey()
	}
	if err == nil {
		// By a wrong clock, every certificate is due as it arrives.
		issued.pause(min(lastThird(certificate.Leaf), 24*time.Hour))
		err = k.write(ctx, stored{record: issued, snapshot: s.snapshot})
	}
	if err != nil {
		return fmt.Errorf("the new certificate is not shared yet: %w", err)
	}
	k.unsaved = ""
	return nil
}

package lab

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// waitTimeout bounds every wait. It is generous, since it only matters when something is broken.
const waitTimeout = 2 * time.Minute

// A Result is the output and the exit code of a program that has ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs a program to its end.
func Run(env []string, name string, args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute) // A release build with a cold cache can take this long.
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...) //nolint:gosec // The lab runs the programs that a test names.
	cmd.Env = env
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.SysProcAttr = dieWithParent()
	err := cmd.Run()
	if cmd.ProcessState == nil {
		panic(err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// A Process is a program in the background.
type Process struct {
	cmd   *exec.Cmd
	ended chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs a program until it is stopped, or the lab closes.
func (l *Lab) Start(env []string, name string, args ...string) *Process {
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Env = env
	cmd.SysProcAttr = dieWithParent()
	return l.start(cmd)
}

func (l *Lab) start(cmd *exec.Cmd) *Process {
	p := &Process{cmd: cmd, ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	p.cmd.WaitDelay = time.Second
	check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The exit code is in ProcessState.
		close(p.ended)
	}()
	l.onClose(p.Kill)
	return p
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output returns stdout and stderr so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends SIGTERM, and returns the exit code.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait returns the exit code of a process that ends by itself.
func (p *Process) Wait() int {
	defer time.AfterFunc(waitTimeout, p.Kill).Stop()
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process at once.
func (p *Process) Kill() {
	p.flushCoverage()
	_ = p.cmd.Process.Kill() // The process may have ended already.
	<-p.ended
}

// Eventually polls a condition, and reports whether it came true within waitTimeout.
// The pauses grow with the wait, because the polls of a long wait would take CPU time from what is waited for.
func Eventually(holds func() bool) bool { return poll(250*time.Millisecond, holds) }

// Promptly is Eventually for a wait whose length is measured. It polls every 50 ms or sooner.
func Promptly(holds func() bool) bool { return poll(50*time.Millisecond, holds) }

func poll(longestPause time.Duration, holds func() bool) bool {
	deadline := time.After(waitTimeout)
	for pause := 25 * time.Millisecond; !holds(); pause = min(pause*5/4, longestPause) {
		select {
		case <-time.After(pause):
		case <-deadline:
			return false
		}
	}
	return true
}

// Await is like Eventually, but gives up as soon as the process ends. Its error has the process's output.
func (p *Process) Await(what string, ready func() bool) error {
	var held bool
	Eventually(func() bool {
		ended := p.Ended()
		held = ready()
		return held || ended
	})
	if !held {
		return fmt.Errorf("waited in vain for %s; %s printed:\n%s", what, p.cmd.Path, p.Output())
	}
	return nil
}

// A Response is an HTTP response. If the request failed, Status is 0 and Body is the error.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Get fetches a URL.
func Get(client *http.Client, url string) Response {
	return send(client, must(http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)))
}

// Post sends JSON.
func Post(client *http.Client, url, body string) Response {
	request := must(http.NewRequestWithContext(context.Background(), http.MethodPost, url, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	return send(client, request)
}

func send(client *http.Client, request *http.Request) Response {
	response, err := client.Do(request) //nolint:gosec // Every client of the lab reaches only loopback.
	if err != nil {
		return Response{Body: err.Error()}
	}
	defer response.Body.Close()
	var body bytes.Buffer
	if _, err := body.ReadFrom(response.Body); err != nil {
		return Response{Body: err.Error()}
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: body.String()}
}

// Direct is a client that ignores this machine's proxy settings.
var Direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}, Timeout: waitTimeout}

func (p *Process) awaitOK(client *http.Client, url string) {
	check(p.Await(url, func() bool { return Get(client, url).Status == http.StatusOK }))
}

var (
	firstPort = rand.Int32N(portRange) //nolint:gosec // The port is no secret.
	portsUsed atomic.Int32
)

const portRange = 12000

// FreeAddress returns a loopback address for a program to listen on. Its port is below the ephemeral ports, so no client
// can take it in the meantime.
func FreeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 20000+(firstPort+portsUsed.Add(1))%portRange)
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address); err == nil {
			check(listener.Close())
			return address
		}
	}
}

package textfile

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	writerWait = 3 * time.Second
	// contentWait leaves a person time to sign in, for <(kubectl ...).
	contentWait = time.Minute
)

// readPipe gives up on one that nothing writes to, or whose writer never ends.
func readPipe(path string, writerWait, contentWait time.Duration) ([]byte, error) {
	opened, failed := make(chan *os.File), make(chan error, 1)
	abandoned := make(chan struct{})
	defer close(abandoned)
	go func() {
		pipe, err := os.Open(path) // this waits for a writer
		if err != nil {
			failed <- err
			return
		}
		select {
		case opened <- pipe:
		case <-abandoned:
			_ = pipe.Close()
		}
	}()

	select {
	case err := <-failed:
		return nil, explain(err)
	case <-time.After(writerWait):
		// Being that writer frees the thread, of which a daemon would lose one at each try.
		if writer, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			_ = writer.Close()
		}
		return nil, fmt.Errorf("is a pipe that nothing opened for writing within %s; start its writer first, or name a plain file", writerWait)
	case pipe := <-opened:
		defer pipe.Close()
		_ = pipe.SetReadDeadline(time.Now().Add(contentWait)) // only Linux has them for pipes
		data, err := readAll(pipe)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, fmt.Errorf("is a pipe whose writer did not finish within %s; write its output to a plain file, and name that", contentWait)
		}
		return data, err
	}
}

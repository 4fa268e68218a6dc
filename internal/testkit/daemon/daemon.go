// Package daemon runs real servers on loopback, for tests and benchmarks.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/testkit"
)

// Patience bounds a start, on a loaded machine.
const Patience = time.Minute

var errExited = errors.New("the server exited")

// A Process is a running server. It dies with this one at the latest.
type Process struct {
	process *os.Process
	exited  chan struct{}
	log     string
}

// Need skips the test unless the program is installed.
func Need(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		testkit.Lacks(t, program+" in PATH")
	}
}

// Start runs a program in dir, and returns once ready says nil. The program sees no settings of the user's.
func Start(dir string, ready func(context.Context) error, program string, args ...string) (*Process, error) {
	p := &Process{exited: make(chan struct{}), log: filepath.Join(dir, "log")}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=.", "PATH=" + os.Getenv("PATH")}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, diesWithParent()
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the child dies with the thread that made it
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		p.process = cmd.Process
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := p.await(ready); err != nil {
		p.Kill()
		said, _ := os.ReadFile(p.log)
		return nil, fmt.Errorf("start %s: %w; its log ends:\n%s", program, err, said[max(0, len(said)-2000):])
	}
	return p, nil
}

func (p *Process) await(ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return errExited
		case <-ctx.Done():
			return err
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Kill ends the process at once, as a crash would. It may follow Pause or itself.
func (p *Process) Kill() {
	_ = p.process.Kill()
	<-p.exited
}

// OnFreePorts calls start with that many ports, and again if the server exits, since another process
// may take a port between its choice and its use.
func OnFreePorts(count int, start func(ports []int) (*Process, error)) (p *Process, err error) {
	for range 3 {
		ports, noPorts := freePorts(count)
		if noPorts != nil {
			return nil, noPorts
		}
		if p, err = start(ports); !errors.Is(err, errExited) {
			break
		}
	}
	return p, err
}

func freePorts(count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

// Answers is a ready function for a server that gives url that status once it works.
func Answers(url string, status int) func(context.Context) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * time.Second}
	return func(context.Context) error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != status {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	}
}

// Package benchkit holds what the benchmarks share: a second process, requests to it, byte patterns
// and the parsing of flags. The near side drives a benchmark, and the far side serves it.
package benchkit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/cuda"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/transport/rc"
	"github.com/ferry/ferry/rdma"
)

// CloseTimeout bounds the wait for a peer that has stopped in the middle of a copy.
const CloseTimeout = 10 * time.Second

// A FarSide serves a benchmark until ctx ends. It calls ready once clients may connect.
type FarSide func(ctx context.Context, agent *ferry.Agent, ready func() error) error

// A NearSide runs a benchmark against the far side at a ticket.
type NearSide func(agent *ferry.Agent, ticket string) error

// A Child is a second process that serves as the far side.
//
// Its configuration, which may hold the secret, goes down its standard input, and it ends when
// that is closed. The system does that when the parent dies, however it dies.
type Child struct {
	Ticket   string
	cmd      *exec.Cmd
	lifeline io.Closer
	stderr   strings.Builder
}

// settings are those of a ferry.Config that can cross to another process.
type settings struct {
	Name, Listen, Secret, SocketDir   string
	Transports, Interfaces, Advertise []string
	Encrypt, Checksums                bool
	PeerTimeout                       time.Duration
	CopyThreads                       int
	HasRDMA, HasCUDA                  bool
	RDMA                              rc.Options
}

func settingsOf(cfg ferry.Config) settings {
	s := settings{
		Name: cfg.Name, Listen: cfg.Listen, Secret: cfg.Secret, Transports: cfg.Transports, Interfaces: cfg.Interfaces,
		PeerTimeout: cfg.PeerTimeout, CopyThreads: cfg.CopyThreads,
		Advertise: cfg.Advertise, SocketDir: cfg.SocketDir, Encrypt: cfg.Encrypt, Checksums: cfg.Checksums,
	}
	for _, driver := range cfg.Drivers {
		switch d := driver.(type) {
		case engine.RDMA:
			s.HasRDMA, s.RDMA = true, d.Options
		case engine.CUDA:
			s.HasCUDA = true
		}
	}
	return s
}

func (s settings) config() ferry.Config {
	cfg := ferry.Config{
		Name: s.Name, Listen: s.Listen, Secret: s.Secret, Transports: s.Transports, Interfaces: s.Interfaces,
		PeerTimeout: s.PeerTimeout, CopyThreads: s.CopyThreads,
		Advertise: s.Advertise, SocketDir: s.SocketDir, Encrypt: s.Encrypt, Checksums: s.Checksums,
	}
	if s.HasRDMA {
		driver := rdma.New(nil).(engine.RDMA)
		driver.Options = s.RDMA
		cfg.Drivers = []ferry.Driver{driver}
	}
	if s.HasCUDA {
		cfg.Drivers = append(cfg.Drivers, cuda.New(nil))
	}
	return cfg
}

// StartChild runs this program again, with arguments that must lead it to [RunChild].
func StartChild(cfg ferry.Config, args ...string) (*Child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("starting the second process: %w", err)
	}
	c := &Child{cmd: exec.Command(self, args...)}
	c.cmd.Stderr = &c.stderr
	stdin, stdinErr := c.cmd.StdinPipe()
	stdout, stdoutErr := c.cmd.StdoutPipe()
	if err = errors.Join(stdinErr, stdoutErr); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the second process: %w", err)
	}
	c.lifeline = stdin
	if err = gob.NewEncoder(stdin).Encode(settingsOf(cfg)); err == nil {
		_, err = fmt.Fscanln(stdout, &c.Ticket)
	}
	if err != nil {
		return nil, cmp.Or(c.Close(), fmt.Errorf("the second process gave no ticket: %w", err))
	}
	return c, nil
}

// Close ends the process and waits for it. If it failed, the error has what it said.
func (c *Child) Close() error {
	_ = c.lifeline.Close() // Wait tells what matters
	stuck := time.AfterFunc(CloseTimeout, func() { _ = c.cmd.Process.Kill() })
	defer stuck.Stop()
	if err := c.cmd.Wait(); err != nil {
		return fmt.Errorf("the second process: %s", cmp.Or(strings.TrimSpace(c.stderr.String()), err.Error()))
	}
	return nil
}

// RunChild is the whole life of a process that [StartChild] started.
func RunChild(ctx context.Context, stdin io.Reader, stdout io.Writer, serve FarSide) error {
	lifeline := bufio.NewReader(stdin)
	var given settings
	if err := gob.NewDecoder(lifeline).Decode(&given); err != nil {
		return fmt.Errorf("reading the parent's configuration: %w", err)
	}
	agent, err := ferry.New(given.config())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline) // an error means the same as the end
		cancel()
	}()
	err = serve(ctx, agent, func() error {
		_, err := fmt.Fprintln(stdout, agent.Ticket())
		return err
	})
	return errors.Join(err, agent.Close())
}

// WithChild runs the near side against a new second process. Only that one listens on cfg.Listen.
func WithChild(ctx context.Context, cfg ferry.Config, args []string, near NearSide) error {
	cfg.Encrypt, cfg.TLS = cfg.Encrypt || cfg.TLS != nil, nil // certificates can't cross, and change no speed
	nearConfig := cfg
	nearConfig.Listen, nearConfig.Advertise = "", nil
	return WithAgent(nearConfig, func(agent *ferry.Agent) error {
		child, err := StartChild(cfg, args...)
		if err != nil {
			return err
		}
		err = near(agent, child.Ticket)
		// A child's crash explains more than the lost peer that follows from it.
		return cmp.Or(ctx.Err(), child.Close(), err)
	})
}

// WithAgent starts an agent, uses it and closes it.
func WithAgent(cfg ferry.Config, use func(*ferry.Agent) error) error {
	agent, err := ferry.New(cfg)
	if err != nil {
		return err
	}
	return cmp.Or(use(agent), agent.Close())
}

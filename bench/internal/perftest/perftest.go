// Package perftest runs UCX's ucx_perftest. That listens on every interface, so its caller must be
// in a network namespace of its own.
package perftest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/netns"
	"github.com/ferry/ferry/internal/benchkit"
	"golang.org/x/sync/errgroup"
)

// port is free, since the network namespace is new.
const port = 13337

// Settings that beat UCX's defaults on some work.
const (
	// PosixOnly leaves out cma, so a large message is copied straight out of the sender's mapped buffer.
	PosixOnly contest.Setting = "UCX_TLS=posix"
	// EarlyRendezvous has that begin at 16 KiB.
	EarlyRendezvous contest.Setting = "UCX_RNDV_THRESH=16k"
	// EagerRing sends every message through a ring, so both cores copy, and any memory will do.
	EagerRing contest.Setting = "UCX_RNDV_THRESH=inf UCX_MM_SEG_SIZE=32k"
	// OldProtocols have shorter paths for small messages.
	OldProtocols contest.Setting = "UCX_PROTO_ENABLE=n"
	// LargeSegments replace those of 8 KiB, in which a large message crosses TCP by default.
	LargeSegments contest.Setting = "UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k"
	// EagerSegments also spare a large message the rendezvous.
	EagerSegments = "UCX_RNDV_THRESH=inf " + LargeSegments
)

// A Work is one test of ucx_perftest.
type Work struct {
	Test, Transport string
	Size            benchkit.Size
	Window          int
	// Time is about how long to run, and Iteration roughly what one takes. They only set the number of
	// iterations, since ucx_perftest can't be given a time.
	Time, Iteration time.Duration
}

// call returns the variables for both sides, and the client's flags.
func (w Work) call(s contest.Setting) (variables, flags []string) {
	iterations := max(w.Time/w.Iteration, 10)
	basis := fmt.Sprintf("UCX_NET_DEVICES=lo UCX_TLS=%s -t %s -s %d -O %d -n %d -w %d -f -v",
		w.Transport, w.Test, w.Size, w.Window, iterations, iterations/5)
	return contest.Setting(basis).With(s).Split()
}

// Run runs a server and a client, each on a core of its own, and returns the operations a second.
func (w Work) Run(ctx context.Context, program string, s contest.Setting) (perSecond float64, err error) {
	cores, err := twoCores()
	if err != nil {
		return 0, err
	}
	// Either side waits for ever if the other gets stuck.
	ctx, cancel := context.WithTimeout(ctx, time.Minute+20*w.Time)
	defer cancel()
	both, ctx := errgroup.WithContext(ctx)
	variables, flags := w.call(s)
	runSide := func(core int, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, program, append(args, "-p", strconv.Itoa(port), "-c", strconv.Itoa(core))...)
		cmd.Env, cmd.SysProcAttr = contest.Environment(variables...), netns.DiesWithParent()
		output, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s %s: %w\n%s", strings.Join(variables, " "), cmd, errors.Join(ctx.Err(), err), output)
		}
		return string(output), nil
	}
	both.Go(func() error {
		_, err := runSide(cores[0])
		return err
	})
	both.Go(func() error {
		if err := netns.AwaitListener(ctx, port); err != nil {
			return err
		}
		output, err := runSide(cores[1], append([]string{"127.0.0.1"}, flags...)...)
		if err == nil {
			perSecond, err = parse(output)
		}
		return err
	})
	err = both.Wait()
	return perSecond, err
}

// parse finds the overall message rate in the output of -f -v. That counts a ping-pong as
// two, and has more digits than the latency, which is its inverse.
func parse(output string) (perSecond float64, err error) {
	var headings []string
	for line := range strings.Lines(output) {
		cells := strings.Split(strings.TrimSpace(line), ",")
		column := slices.Index(headings, "overall_mr")
		if column < 0 {
			headings = cells
		} else if len(cells) == len(headings) {
			if perSecond, err = strconv.ParseFloat(cells[column], 64); err == nil && perSecond > 0 {
				return perSecond, nil
			}
		}
	}
	return 0, fmt.Errorf("no message rate in the output of ucx_perftest:\n%s", output)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry/internal/opsbench"
	"golang.org/x/sync/errgroup"
)

// perftestPort is free, since the network namespace is new.
const perftestPort = 13337

// A setting is environment variables and flags for ucx_perftest, as they would be typed.
type setting string

const defaults setting = ""

func (s setting) String() string {
	if s == defaults {
		return "the defaults"
	}
	return "`" + string(s) + "`"
}

// perftestCall returns the variables for both sides, and the client's flags.
func (c comparison) perftestCall(s setting, turn time.Duration) (env, flags []string) {
	test, window := "tag_bw", opsbench.DefaultWindow
	if c.test == opsbench.Atomic {
		test, window = "ucp_fadd", 1
	} else if c.quantity.isLatency {
		test, window = "tag_lat", 1
	}
	iterations := max(turn/c.iteration, 10)
	env = []string{"UCX_NET_DEVICES=lo", "UCX_TLS=" + c.transport}
	flags = strings.Fields(fmt.Sprintf("-t %s -s %d -O %d -n %d -w %d -f -v", test, c.size, window, iterations, iterations/5))
	// Of two equal variables or flags, the later counts.
	for word := range strings.FieldsSeq(string(s)) {
		if strings.Contains(word, "=") {
			env = append(env, word)
		} else {
			flags = append(flags, word)
		}
	}
	return env, flags
}

// runPerftest runs a server and a client, each on a core of its own, and returns the operations a
// second.
func (b *bench) runPerftest(ctx context.Context, c comparison, s setting) (perSecond float64, err error) {
	cores, err := twoCores()
	if err != nil {
		return 0, err
	}
	// Either side waits for ever if the other gets stuck.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second+20*b.time)
	defer cancel()
	both, ctx := errgroup.WithContext(ctx)
	env, flags := c.perftestCall(s, b.time)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "UCX_") })
	runSide := func(core int, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, b.perftest, append(args, "-p", strconv.Itoa(perftestPort), "-c", strconv.Itoa(core))...)
		cmd.Env, cmd.SysProcAttr = slices.Concat(inherited, env), diesWithParent()
		output, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s %s: %w\n%s", strings.Join(env, " "), cmd, errors.Join(ctx.Err(), err), output)
		}
		return string(output), nil
	}
	both.Go(func() error {
		_, err := runSide(cores[0])
		return err
	})
	both.Go(func() error {
		if err := awaitListener(ctx); err != nil {
			return err
		}
		output, err := runSide(cores[1], append([]string{"127.0.0.1"}, flags...)...)
		if err == nil {
			perSecond, err = parsePerftest(output)
		}
		return err
	})
	err = both.Wait()
	return perSecond, err
}

// awaitListener reads the table of sockets, since the server would take a probe for its client.
func awaitListener(ctx context.Context) error {
	listening := fmt.Sprintf(":%04X 00000000:0000 0A", perftestPort)
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if sockets, err := os.ReadFile("/proc/self/net/tcp"); err != nil || strings.Contains(string(sockets), listening) {
			return err
		}
	}
	return fmt.Errorf("waiting for ucx_perftest to listen: %w", ctx.Err())
}

// parsePerftest finds the overall message rate in the output of -f -v. That counts a ping-pong as
// two, and has more digits than the latency, which is its inverse.
func parsePerftest(output string) (perSecond float64, err error) {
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

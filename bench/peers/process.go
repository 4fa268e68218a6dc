package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/ferry/ferry/bench/internal/contest"
	"github.com/ferry/ferry/bench/internal/netns"
)

// A process keeps its standard error, to explain a failure.
type process struct {
	*exec.Cmd
	ctx    context.Context
	stderr strings.Builder
}

// command puts the setting's flags before args.
func command(ctx context.Context, program string, s contest.Setting, args ...string) *process {
	variables, flags := s.Split()
	p := &process{Cmd: exec.CommandContext(ctx, program, append(flags, args...)...), ctx: ctx}
	p.Env, p.SysProcAttr, p.Stderr, p.WaitDelay = contest.Environment(variables...), netns.DiesWithParent(), &p.stderr, time.Second
	return p
}

func (p *process) explain(err error) error {
	if err == nil {
		return nil
	}
	const kept = 2000
	said := strings.TrimSpace(p.stderr.String())
	return fmt.Errorf("%s: %w\n%s", p.Cmd, cmp.Or(p.ctx.Err(), err), said[max(len(said)-kept, 0):])
}

func (p *process) run() error { return p.explain(p.Run()) }

func (p *process) text() (string, error) {
	output, err := p.Output()
	return strings.TrimSpace(string(output)), p.explain(err)
}

// stop ends a server.
func (p *process) stop() {
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()         // killed, as asked
}

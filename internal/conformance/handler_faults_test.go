//go:build linux

package conformance

import (
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/ferry/ferry"
)

func TestAPanickingHandlerIsLoggedAndStopsNothing(t *testing.T) {
	logged := make(logLines, 100)
	onTwins(t, allRoutes, func(r *rig) {
		r.far.serve()
		must(r, r.far.agent.Handle(1, func(ferry.ActiveMessage) { panic("out of cheese") }))
		ctx, data := r.ctx(), r.near.written(r.letter(0, large))
		must(r, r.peer().SendActive(ctx, 1, nil, nil))
		wantText(r, r.peer().SendActive(ctx, 1, nil, data), "panic")
		wantText(r, errorOf(r.peer().Call(ctx, 1, nil, nil, nil)), "panic")
		for range 3 {
			if line := await(r, logged); !strings.Contains(line, "out of cheese") {
				r.Fatalf("the log says %q", line)
			}
		}

		handled := r.far.collect(1)
		must(r, r.peer().SendActive(ctx, 1, nil, nil))
		await(r, handled)
		r.talks(2)
	}, func(cfg *ferry.Config) {
		cfg.Logger = slog.New(slog.NewTextHandler(logged, &slog.HandlerOptions{Level: slog.LevelError}))
	})
}

// A handler that calls t.Fatal does this.
func TestAHandlerThatEndsItsGoroutineStopsNothing(t *testing.T) {
	onTwins(t, allRoutes, func(r *rig) {
		started := make(chan int, 4)
		must(r, r.far.agent.Handle(1, func(m ferry.ActiveMessage) {
			started <- numberOf(m)
			runtime.Goexit()
		}))
		for i := range 3 {
			must(r, r.peer().SendActive(r.ctx(), 1, numbered(i), nil))
		}
		wantText(r, errorOf(r.peer().Call(r.ctx(), 1, numbered(3), nil, nil)), "handler")
		for i := range 4 {
			if got := await(r, started); got != i {
				r.Fatalf("message %d has started in place of %d", got, i)
			}
		}
	})
}

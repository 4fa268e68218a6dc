package report

import (
	"io"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const barInterval = 100 * time.Millisecond

type bar struct {
	progress Progress
	screen   *mpb.Progress
	bar      *mpb.Bar
}

func (r *Report) newBar() *bar {
	screen := mpb.New(mpb.WithOutput(r.out), mpb.WithRefreshRate(barInterval))
	// A bar that is made without a total doesn't end when it is full, and so outlasts the sync.
	b := screen.AddBar(0,
		mpb.BarFillerMiddleware(leaveRoomForEcho),
		mpb.PrependDecorators(decor.Percentage(decor.WC{W: 5})),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return r.status() }, decor.WC{W: 50, C: decor.DindentRight})),
	)
	b.SetTotal(r.bytes, false)
	return &bar{progress: r.progress, screen: screen, bar: b}
}

// leaveRoomForEcho keeps the line from wrapping, and so from staying on the screen, when the
// terminal shifts it by echoing "^C".
func leaveRoomForEcho(filler mpb.BarFiller) mpb.BarFiller {
	return mpb.BarFillerFunc(func(w io.Writer, line decor.Statistics) error {
		line.AvailableWidth = max(0, line.AvailableWidth-len("^C"))
		return filler.Fill(w, line)
	})
}

func (b *bar) update() {
	received, held := b.progress.Bytes()
	b.bar.SetCurrent(received + held)
}

func (b *bar) remove() {
	b.bar.Abort(true)
	b.screen.Wait()
}

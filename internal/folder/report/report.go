// Package report tells the user how a pull is going, and how it went.
package report

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/printable"
)

// Progress is a running or finished pull.
type Progress interface {
	Bytes() (received, held int64)
	Files() int64
	Route() string
}

// A Report covers one pull.
type Report struct {
	out          io.Writer
	manifest     folder.Manifest
	progress     Progress
	began        time.Time
	files, bytes int64
}

// New returns the report of a pull that began at the given time.
func New(out io.Writer, manifest folder.Manifest, progress Progress, began time.Time) *Report {
	r := &Report{out: out, manifest: manifest, progress: progress, began: began}
	r.files, r.bytes = manifest.Totals()
	return r
}

// During runs the pull, and meanwhile shows a bar on a terminal, or plain lines elsewhere.
func (r *Report) During(pull func() error) error {
	fmt.Fprintf(r.out, "pulling %s, %s\n", r.fileCount(), size(r.bytes))
	update, interval := r.printLine, lineInterval
	if f, ok := r.out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		bar := r.newBar()
		defer bar.remove()
		update, interval = bar.update, barInterval
	}
	ended := make(chan error)
	go func() { ended <- pull() }()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			update()
		case err := <-ended:
			return err
		}
	}
}

const lineInterval = 2 * time.Second

func (r *Report) printLine() { fmt.Fprintln(r.out, r.status()) }

func (r *Report) status() string {
	received, held := r.progress.Bytes()
	files := r.progress.Files()
	if received+held == r.bytes && files == r.files {
		return fmt.Sprintf("%s checked, finishing", size(r.bytes))
	}
	return fmt.Sprintf("%s of %s, %s of %s, %s",
		size(received+held), size(r.bytes), humanize.Comma(files), r.fileCount(), speed(received, time.Since(r.began)))
}

// Conclude prints what the server couldn't offer, and the last line. A pull that left anything out
// has failed, so then it returns an error.
func (r *Report) Conclude() error {
	var omitted []folder.Entry
	for _, entry := range r.manifest {
		if entry.Kind == folder.Omitted {
			omitted = append(omitted, entry)
			fmt.Fprintf(r.out, "left out %q: %s\n", entry.Path, printable.Line(entry.Reason))
		}
	}
	received, held := r.progress.Bytes()
	elapsed := time.Since(r.began)
	summary := fmt.Sprintf("pulled %s in %.2f s: %s received at %s over %s",
		r.fileCount(), elapsed.Seconds(), size(received), speed(received, elapsed), printable.Line(r.progress.Route()))
	if held > 0 {
		summary += fmt.Sprintf(", %s already there", size(held))
	}
	fmt.Fprintln(r.out, summary)
	switch len(omitted) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("copied all but %q: %s", omitted[0].Path, omitted[0].Reason)
	}
	return fmt.Errorf("copied all but %d entries, of which the first is %q: %s", len(omitted), omitted[0].Path, omitted[0].Reason)
}

func (r *Report) fileCount() string {
	return humanize.Comma(r.files) + " " + english.PluralWord(int(r.files), "file", "")
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func speed(bytes int64, elapsed time.Duration) string {
	return size(int64(float64(bytes)/max(elapsed, time.Microsecond).Seconds())) + "/s"
}

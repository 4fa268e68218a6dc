package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ferry/ferry"
)

// tunings are the settings of which perftest gets the best: polling or events, one queue pair or two,
// and lists of requests with few completions.
var tunings = []string{"", "-e", "-q 2", "-q 2 -e", "-l 8 -Q 8"}

func usesEvents(tuning string) bool { return strings.Contains(tuning, "-e") }

// resultLine has the size, the iterations, and the peak and the average in MiB/s.
var resultLine = regexp.MustCompile(`(?m)^\s*\d+\s+\d+\s+[\d.]+\s+([\d.]+)`)

// perftest returns GB/s.
func (b *bench) perftest(ctx context.Context, op ferry.Op, size int, tuning string) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	port, err := freePort()
	if err != nil {
		return 0, err
	}
	iterations := int(b.bytes) / size
	if strings.Contains(tuning, "-q 2") {
		iterations /= 2
	}
	command := func(device string, more ...string) *exec.Cmd {
		name, number, _ := strings.Cut(device, ":")
		args := strings.Fields(fmt.Sprintf("-F -N -d %s -p %d -s %d -n %d %s", name, port, size, max(iterations&^7, 8), tuning))
		if number != "" {
			args = append(args, "-i", number)
		}
		if b.gid != "" {
			args = append(args, "-x", b.gid)
		}
		return exec.CommandContext(ctx, "ib_"+op.String()+"_bw", append(args, more...)...)
	}
	server := command(b.far)
	if err := server.Start(); err != nil {
		return 0, fmt.Errorf("%w; it is in the package perftest", err)
	}
	defer func() {
		cancel()
		_ = server.Wait() // the client tells what matters
	}()
	for tries := 0; ; tries++ {
		output, err := command(b.near, "127.0.0.1").CombinedOutput()
		if found := resultLine.FindSubmatch(output); err == nil && found != nil {
			mebibytes, err := strconv.ParseFloat(string(found[1]), 64)
			return mebibytes * (1 << 20) / 1e9, err
		}
		if !bytes.Contains(output, []byte("Couldn't connect")) || tries == 50 {
			return 0, fmt.Errorf("%s gave no result: %s", server, bytes.TrimSpace(output))
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

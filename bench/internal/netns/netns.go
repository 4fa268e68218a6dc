// Package netns moves a command into a network namespace that has only loopback, for the sake of
// programs that listen on every interface.
package netns

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

// insideVariable tells this program that it has run itself again, in a new network namespace.
const insideVariable = "FERRY_BENCH_OWN_NAMESPACE"

// CongestionControl is the file that names TCP's algorithm in this namespace.
const CongestionControl = "/proc/sys/net/ipv4/tcp_congestion_control"

// Inside says whether [Rerun] started this process.
func Inside() bool { return os.Getenv(insideVariable) != "" }

// AwaitListener reads the table of sockets, since a server might take a probe for its client.
func AwaitListener(ctx context.Context, port int) error {
	listening := fmt.Sprintf(":%04X 00000000:0000 0A", port)
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if sockets, err := os.ReadFile("/proc/self/net/tcp"); err != nil || strings.Contains(string(sockets), listening) {
			return err
		}
	}
	return fmt.Errorf("waiting for a listener on port %d: %w", port, ctx.Err())
}

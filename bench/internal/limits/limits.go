// Package limits builds and runs bench/limits, and describes its work so that others can do the same.
package limits

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/benchkit"
	"github.com/ferry/ferry/internal/kvbench"
)

// A round has Moved bytes, out of a Pool on each side.
const (
	Pool  = 1 << 30
	Moved = 256 << 20
)

// The rows of which the best is the limit: for memory that the reader maps, for any other, and for TCP.
var (
	Mapped  = []string{"mapped_stream_x2", "mapped_copy_x2"}
	Private = []string{"cma_x2", "ring"}
	TCP     = []string{"tcp_x1", "tcp_x2"}
)

// Work is the same for ferry: shuffled blocks out of one region on each side.
func Work(block benchkit.Size, memory kvbench.Memory) kvbench.Workload {
	size := int(block)
	shape := kvbench.Shape{Name: block.String(), Regions: 1, Block: size, FarStride: size, Moved: Moved / size}
	return kvbench.Workload{Shape: shape, Memory: memory, Pool: Pool}
}

// ParseBlocks reads block sizes, and refuses those that the program can't move.
func ParseBlocks(text string) ([]benchkit.Size, error) {
	blocks, err := benchkit.ParseSizes(text)
	for _, size := range blocks {
		if size < 128 || size > 128<<10 || size&(size-1) != 0 {
			return nil, fmt.Errorf("%v is not a power of two from 128 to 128k, which limits needs", size)
		}
	}
	return blocks, err
}

// Build writes the program to a path.
func Build(ctx context.Context, program string) error {
	build := exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/ferry/ferry/bench/limits")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building limits, which works only inside ferry's module: %w", err)
	}
	return nil
}

// Figures are one run's output.
type Figures map[string]float64

// Run measures some rows.
func Run(ctx context.Context, program string, block benchkit.Size, rounds int, rows []string) (figures Figures, err error) {
	cmd := exec.CommandContext(ctx, program,
		"-block", strconv.Itoa(int(block)), "-rounds", strconv.Itoa(rounds), "-only", strings.Join(rows, ","))
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &figures)
	}
	if err != nil {
		return nil, fmt.Errorf("running limits: %w", err)
	}
	return figures, nil
}

// Runs are those of one block size.
type Runs []Figures

// Speeds returns a row's GB/s in each run.
func (runs Runs) Speeds(row string) (speeds []float64) {
	for _, run := range runs {
		speeds = append(speeds, run[row+"_gbs"])
	}
	return speeds
}

// Best returns the row with the highest median, and that in GB/s, which is 0 without runs.
func (runs Runs) Best(rows []string) (best string, gbs float64) {
	if len(runs) == 0 {
		return "", 0
	}
	for _, row := range rows {
		if median := benchkit.Median(runs.Speeds(row)); median > gbs {
			best, gbs = row, median
		}
	}
	return best, gbs
}

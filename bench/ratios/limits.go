package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ferry/ferry/internal/benchkit"
)

const limitsPackage = "github.com/ferry/ferry/bench/limits"

// limits is one run's output.
type limits map[string]float64

// buildLimits returns the path of the program, which it puts in dir.
func buildLimits(ctx context.Context, dir string) (string, error) {
	program := filepath.Join(dir, "limits")
	build := exec.CommandContext(ctx, "go", "build", "-o", program, limitsPackage)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("building limits, which works only inside ferry's module: %w", err)
	}
	return program, nil
}

// runLimits measures the rows that the cases are compared with.
func runLimits(ctx context.Context, program string, block benchkit.Size, cases []benchCase) (figures limits, err error) {
	var rows []string
	for _, c := range cases {
		rows = append(rows, c.limits...)
	}
	cmd := exec.CommandContext(ctx, program, "-block", strconv.Itoa(int(block)), "-only", strings.Join(rows, ","))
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

// bestLimit returns the named figure with the highest median over the runs, in GB/s. That is 0 if
// there are none: limits streams only with AVX2.
func bestLimit(runs []limits, names []string) (best string, gbs float64) {
	if len(runs) == 0 {
		return "", 0
	}
	for _, name := range names {
		if median := benchkit.MedianOf(runs, func(run limits) float64 { return run[name+"_gbs"] }); median > gbs {
			best, gbs = name, median
		}
	}
	return best, gbs
}

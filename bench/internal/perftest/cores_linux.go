package perftest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// twoCores returns the first two on which this process may run.
func twoCores() (cores []int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	if allowed.Count() < 2 {
		return nil, errors.New("ucx_perftest needs two cores")
	}
	for core := 0; len(cores) < 2; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}

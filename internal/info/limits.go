package info

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ferry/ferry/internal/cgroup"
	"github.com/ferry/ferry/internal/sys"
)

// Limits are those of this process on Linux.
type Limits struct {
	Cores          int    `json:"cores"`
	Threads        int    `json:"threads"`
	AvailableBytes Amount `json:"available_bytes"`
	CgroupBytes    Amount `json:"cgroup_bytes"`
	MemlockBytes   Amount `json:"memlock_bytes"`
	Descriptors    Amount `json:"descriptors"`
	MaxMapCount    Amount `json:"max_map_count"`
	// PtraceScope is unknown in a kernel without Yama, which restricts nothing.
	PtraceScope          Amount   `json:"ptrace_scope"`
	Seccomp              string   `json:"seccomp"`
	Capabilities         []string `json:"capabilities"`
	TransparentHugePages string   `json:"transparent_huge_pages"`
	SharedHugePages      bool     `json:"shared_huge_pages"`
	HugetlbFreeBytes     Amount   `json:"hugetlb_free_bytes"`
	IOUring              bool     `json:"io_uring"`
	TCPReceiveBytes      Amount   `json:"tcp_receive_bytes"`
	TCPSendBytes         Amount   `json:"tcp_send_bytes"`
}

const (
	mayLock  = "CAP_IPC_LOCK"
	mayTrace = "CAP_SYS_PTRACE"
)

func (s *survey) readLimits() {
	proc := func(name string) string { return sys.Attribute(s.Procfs, name) }
	rlimits, status, memory := proc("self/limits"), proc("self/status"), proc("meminfo")
	seccomp := map[string]string{"0": "off", "1": "strict", "2": "filter"}[after("Seccomp:", status)]
	s.Limits = &Limits{
		Cores: s.UsableCores, Threads: s.Threads,
		AvailableBytes:       amountOf(after("MemAvailable:", memory)).times(1 << 10),
		CgroupBytes:          s.cgroupBytes(),
		MemlockBytes:         amountOf(after("Max locked memory", rlimits)),
		Descriptors:          amountOf(after("Max open files", rlimits)),
		MaxMapCount:          amountOf(proc("sys/vm/max_map_count")),
		PtraceScope:          amountOf(proc("sys/kernel/yama/ptrace_scope")),
		Seccomp:              cmp.Or(seccomp, "unknown"),
		Capabilities:         capabilities(after("CapEff:", status), proc("self/uid_map")),
		TransparentHugePages: cmp.Or(selected(sys.Attribute(s.Sysfs, "kernel/mm/transparent_hugepage/enabled")), "unknown"),
		SharedHugePages:      s.Memfd == nil && s.HugePages == nil,
		HugetlbFreeBytes:     amountOf(after("HugePages_Free:", memory)).times(max(amountOf(after("Hugepagesize:", memory)), 0) << 10),
		IOUring:              s.IOUring == nil,
		TCPReceiveBytes:      amountOf(word(proc("sys/net/ipv4/tcp_rmem"), 2)),
		TCPSendBytes:         amountOf(word(proc("sys/net/ipv4/tcp_wmem"), 2)),
	}
}

func (l *Limits) has(capability string) bool { return slices.Contains(l.Capabilities, capability) }

// capabilities names those that lift one of the limits.
func capabilities(mask, userMap string) (held []string) {
	const lockBit, traceBit, allUsers = 1 << 14, 1 << 19, "4294967295"
	bits, _ := strconv.ParseUint(mask, 16, 64)
	// Within a user namespace the capability doesn't lift RLIMIT_MEMLOCK.
	if bits&lockBit != 0 && (userMap == "" || word(userMap, 2) == allUsers) {
		held = append(held, mayLock)
	}
	if bits&traceBit != 0 {
		held = append(held, mayTrace)
	}
	return held
}

// cgroupBytes is the lowest limit on memory from this process's cgroup up, in version 1 or 2.
func (s *survey) cgroupBytes() Amount {
	lowest := unknown
	for _, group := range cgroup.Groups(s.Procfs, s.Sysfs) {
		if limit := amountOf(sys.Attribute(group.LimitFile())); lowest == unknown || limit.below(lowest) {
			lowest = limit
		}
	}
	return lowest
}

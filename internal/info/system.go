package info

import (
	"net"
	"os"
	"runtime"
	"strings"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/cu"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/sys"
	"github.com/ferry/ferry/internal/transport/rc"
)

// A System is what a report is made from: two trees to read, and what only calls can tell.
type System struct {
	Name, Kind string
	// Procfs is empty on other systems than Linux.
	Sysfs, Procfs string
	// UsableCores heeds the affinity, and Threads a cgroup's quota and GOMAXPROCS too.
	UsableCores, Threads int
	// Links are this network namespace's interfaces, which sysfs may not show.
	Links []Link
	Trials
	RDMA rc.Inspection
	// Encrypts says that the configuration demands TLS.
	Encrypts bool
	// CUDA has the GPUs by ordinal, unless WhyNoCUDA is set.
	CUDA      []cu.Listed
	WhyNoCUDA string
}

// A Link is what the kernel's network stack says of an interface.
type Link struct {
	Name      string   `json:"name"`
	Up        bool     `json:"up"`
	MTU       int      `json:"mtu"`
	Addresses []string `json:"addresses"`
}

// Trials are the errors of system calls that a container or an old kernel may refuse.
type Trials struct {
	Memfd, UnixSocket, CrossCopy, HugePages, MovePages, IOUring error
}

// ThisSystem tries the calls, and the drivers of a configuration.
func ThisSystem(cfg ferry.Config) (s *System, err error) {
	if err := checkInterfaces(cfg.Interfaces); err != nil {
		return nil, err
	}
	s = &System{Kind: runtime.GOOS + "/" + runtime.GOARCH, Sysfs: "/sys", UsableCores: runtime.NumCPU(), Threads: runtime.GOMAXPROCS(0)}
	s.Name, _ = os.Hostname()
	s.Encrypts = cfg.Encrypt || cfg.TLS != nil
	if sys.Linux {
		s.Procfs = "/proc"
		s.Kind = strings.TrimSpace(s.Kind + " " + sys.Attribute(s.Procfs, "sys/kernel/osrelease"))
	}
	s.Links, s.Trials = links(), try(s.Sysfs)
	for _, driver := range cfg.Drivers {
		switch d := driver.(type) {
		case engine.RDMA:
			if s.RDMA, err = rc.Inspect(rc.Driver(d)); err != nil {
				return nil, err
			}
		case engine.CUDA:
			s.CUDA, s.WhyNoCUDA = listCUDA(d)
		}
	}
	return s, nil
}

// checkInterfaces refuses what an agent would.
func checkInterfaces(chosen []string) error {
	if len(chosen) == 0 {
		return nil
	}
	agent, err := ferry.New(ferry.Config{Interfaces: chosen})
	if err != nil {
		return err
	}
	return agent.Close()
}

func listCUDA(driver engine.CUDA) (gpus []cu.Listed, whyNot string) {
	library, err := cu.Load(driver.Linker, driver.Library)
	if err == nil {
		gpus, err = library.List()
	}
	if err != nil {
		return nil, err.Error()
	}
	return gpus, ""
}

func links() (all []Link) {
	interfaces, _ := net.Interfaces() // without netlink there are none to show
	for _, each := range interfaces {
		const working = net.FlagUp | net.FlagRunning
		link := Link{Name: each.Name, Up: each.Flags&working == working, MTU: each.MTU}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if prefix, ok := address.(*net.IPNet); ok && !prefix.IP.IsLinkLocalUnicast() {
				link.Addresses = append(link.Addresses, prefix.String())
			}
		}
		all = append(all, link)
	}
	return all
}

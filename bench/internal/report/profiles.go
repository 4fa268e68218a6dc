package report

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/pprof"

	"github.com/ferry/ferry/internal/benchkit"
)

// childArg, followed by a profile's path or an empty argument, makes a command the far side.
const childArg = "second-process"

// Profiles are the CPU profiles that a command's flags ask for.
type Profiles struct {
	near, far string
	// children counts the second processes so far, to number their profiles.
	children int
}

// AddFlags defines -cpuprofile and -far-cpuprofile.
func (p *Profiles) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&p.near, "cpuprofile", "", "write the initiator's CPU profile to `file`")
	flags.StringVar(&p.far, "far-cpuprofile", "", "write each second process's CPU profile to `file`.1, file.2 and so on")
}

// RunNear does the initiator's work.
func (p *Profiles) RunNear(work func() error) error { return Profiled(p.near, work) }

// ChildArgs returns the arguments for the next second process.
func (p *Profiles) ChildArgs() []string {
	if p.children++; p.far == "" {
		return []string{childArg, ""}
	}
	return []string{childArg, fmt.Sprintf("%s.%d", p.far, p.children)}
}

// IsChild says whether args are from [Profiles.ChildArgs], and so are for [RunChild].
func IsChild(args []string) bool { return len(args) == 2 && args[0] == childArg }

// RunChild is the whole life of a second process.
func RunChild(ctx context.Context, args []string, out io.Writer, serve benchkit.FarSide) error {
	return Profiled(args[1], func() error { return benchkit.RunChild(ctx, os.Stdin, out, serve) })
}

// Profiled writes a CPU profile of work, unless path is empty.
func Profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return cmp.Or(err, file.Close())
}

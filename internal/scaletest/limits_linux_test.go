package scaletest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

const (
	// headroom is the address space that the capped process may add, which is less than any vast request.
	headroom = 512 << 20
	vast     = 1 << 30
	// refusalBytes is what a refusal may allocate, for its error.
	refusalBytes = 16 << 10
)

// A limit is tried with a request that is just past it, and where that can be with a vast one.
type limit struct {
	name string
	most int64
	ask  func(amount int64) error
}

func errorOf[T any](_ T, err error) error { return err }

func checked[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		testkit.Must(t, err)
		return value
	}
}

// inOwnProcess says whether the test is alone in its process, and otherwise runs it in one.
func inOwnProcess(t *testing.T) bool {
	const variable = "FERRY_TEST_ALONE"
	if os.Getenv(variable) != "" {
		return true
	}
	t.Parallel()
	alone := exec.CommandContext(bounded(t), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	alone.Env = append(os.Environ(), variable+"=1")
	if out, err := alone.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("%v:\n%s", err, out)
	}
	return false
}

func capAddressSpace(t *testing.T) {
	var pages uint64
	_, err := fmt.Sscan(string(checked[[]byte](t)(os.ReadFile("/proc/self/statm"))), &pages)
	testkit.Must(t, err)
	most := pages*uint64(os.Getpagesize()) + headroom
	testkit.Must(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: most, Max: most}))
	if _, err := unix.Mmap(-1, 0, vast, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON); !errors.Is(err, unix.ENOMEM) {
		t.Fatalf("under the cap a vast mapping gives %v", err)
	}
}

func (l limit) wantRefusal(t *testing.T, amount int64) {
	t.Run(fmt.Sprintf("%s, %d", l.name, amount), func(t *testing.T) {
		ask := func() {
			if err := l.ask(amount); !errors.Is(err, ferry.ErrLimit) || !strings.Contains(err.Error(), fmt.Sprint(l.most)) {
				t.Fatalf("got %v, want ErrLimit with the number %d", err, l.most)
			}
		}
		testkit.WantAllocation(t, refusalBytes, ask)
		for range 2 { // a refusal must not make room for the next request
			ask()
		}
	})
}

type tuned struct {
	ferry.Store
	tuning ferry.Tuning
}

func (s tuned) Tuning(ferry.Op) ferry.Tuning { return s.tuning }

func TestEachLimitRefusesUnderAMemoryCap(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	ctx, agent, other := t.Context(), newAgent(t), newAgent(t)
	peer := checked[*ferry.Peer](t)(agent.Connect(ctx, other.Ticket()))
	// A request's bytes fault if they are read.
	unreadable := checked[[]byte](t)(unix.Mmap(-1, 0, 1<<46+1, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE))
	limits := append(sizeLimits(t, agent, peer, unreadable), lengthLimits(ctx, t, agent, peer, unreadable)...)
	capAddressSpace(t)
	for _, l := range limits {
		l.wantRefusal(t, l.most+1)
		if l.most < vast {
			l.wantRefusal(t, vast)
		}
	}
	var host unix.Sysinfo_t
	testkit.Must(t, unix.Sysinfo(&host))
	for _, size := range []int64{vast, 2 * int64(host.Totalram) * int64(host.Unit)} { // past the cap, and the RAM
		testkit.Want(t, errorOf(agent.Alloc(size, nil)), ferry.ErrLimit)
	}

	// The counts come last, since they use the agents up.
	fillUp(t, limit{"streams that wait to be accepted", 1024, streamsTo(t, peer, other, "unattended", false)})
	fillUp(t, limit{"streams dialled", 4096, streamsTo(t, checked[*ferry.Peer](t)(newAgent(t).Connect(ctx, other.Ticket())), other, "attended", true)})
	testkit.Must(t, peer.Notify(ctx, []byte("still there")))
	if n := checked[ferry.Notification](t)(other.NextNotification(ctx)); string(n.Data) != "still there" {
		t.Errorf("after the refusals came the notification %q", n.Data)
	}
}

func TestTooManyRegionsAreRefusedUnderAMemoryCap(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	agent := checked[*ferry.Agent](t)(ferry.New(ferry.Config{})) // ends with its process, which is quicker
	const most = 1 << 20
	for range most {
		checked[*ferry.Region](t)(agent.Register(nil, nil))
	}
	capAddressSpace(t)
	limit{"open regions", most, func(size int64) error { return errorOf(agent.Alloc(size, nil)) }}.wantRefusal(t, vast)
}

func newAgent(t *testing.T) *ferry.Agent {
	agent := checked[*ferry.Agent](t)(ferry.New(ferry.Config{}))
	t.Cleanup(func() { testkit.Must(t, agent.Close()) })
	return agent
}

func fillUp(t *testing.T, l limit) {
	for i := range l.most {
		testkit.Must(t, l.ask(i+1))
	}
	l.wantRefusal(t, l.most+1)
}

func streamsTo(t *testing.T, peer *ferry.Peer, other *ferry.Agent, name string, accept bool) func(int64) error {
	listener, err := other.ListenStream(name)
	testkit.Must(t, err)
	return func(int64) error {
		if _, err := peer.DialStream(t.Context(), name); err != nil || !accept {
			return err
		}
		return errorOf(listener.Accept())
	}
}

func sizeLimits(t *testing.T, agent *ferry.Agent, peer *ferry.Peer, unreadable []byte) []limit {
	start := unsafe.Pointer(&unreadable[0])
	store := checked[*ferry.Region](t)(agent.RegisterStore(tuned{}, 1<<62, nil)).Key()
	one := checked[*ferry.List](t)(ferry.NewList(ferry.Span{}))
	return []limit{
		{"a region from Alloc", 1 << 46, func(n int64) error { return errorOf(agent.Alloc(n, &ferry.RegionOptions{Lazy: true})) }},
		{"a registered region", 1 << 46, func(n int64) error {
			return errorOf(agent.Register(unreadable[:n], &ferry.RegionOptions{Prefault: true}))
		}},
		{"a store", 1 << 62, func(n int64) error { return errorOf(agent.RegisterStore(tuned{}, n, nil)) }},
		{"a store's batches", 8 << 20, func(n int64) error {
			return errorOf(agent.RegisterStore(tuned{tuning: ferry.Tuning{BatchBytes: n}}, 1, nil))
		}},
		{"a store's depth", 256, func(n int64) error {
			return errorOf(agent.RegisterStore(tuned{tuning: ferry.Tuning{Depth: int(n)}}, 1, nil))
		}},
		{"a list's spans", 1 << 24, func(n int64) error { return errorOf(ferry.NewList(unsafe.Slice((*ferry.Span)(start), n)...)) }},
		{"a list's blocks", 1<<32 - 1, func(n int64) error {
			return errorOf(ferry.NewList(ferry.Span{Key: store, Len: 1, Stride: 1, Count: n}))
		}},
		{"a list's bytes", 1 << 62, func(n int64) error {
			return errorOf(ferry.NewList(store.Span(), ferry.Span{Key: store, Len: n - store.Size()}))
		}},
		{"picks", 1 << 28, func(n int64) error {
			blocks := one.Pick(unsafe.Slice((*int)(start), n))
			return errorOf(peer.NewTransfer(ferry.Request{Op: ferry.Read, Local: blocks, Remote: blocks}))
		}},
		{"picks of 32 bits", 1 << 28, func(n int64) error {
			blocks := one.Pick32(unsafe.Slice((*int32)(start), n))
			return errorOf(peer.NewTransfer(ferry.Request{Op: ferry.Read, Local: blocks, Remote: blocks}))
		}},
		{"copy threads", 1024, func(n int64) error { return errorOf(ferry.New(ferry.Config{CopyThreads: int(n)})) }},
	}
}

func lengthLimits(ctx context.Context, t *testing.T, agent *ferry.Agent, peer *ferry.Peer, unreadable []byte) []limit {
	text := func(n int64) string { return unsafe.String(&unreadable[0], n) }
	nothing := checked[*ferry.List](t)(ferry.NewList()).All()
	request := ferry.Request{Op: ferry.Write, Local: nothing, Remote: nothing}
	transfer := checked[*ferry.Transfer](t)(peer.NewTransfer(request))
	return []limit{
		{"Notify", 1 << 20, func(n int64) error { return peer.Notify(ctx, unreadable[:n]) }},
		{"TryNotify", 1 << 20, func(n int64) error { return peer.TryNotify(unreadable[:n]) }},
		{"Request.Notify", 1 << 20, func(n int64) error {
			request.Notify = unreadable[:n]
			return errorOf(peer.NewTransfer(request))
		}},
		{"SetNotify", 1 << 20, func(n int64) error {
			transfer.SetNotify(unreadable[:n])
			return transfer.Post(ctx)
		}},
		{"an agent's name", 255, func(n int64) error { return errorOf(ferry.New(ferry.Config{Name: text(n)})) }},
		{"a region's name", 4096, func(n int64) error { return errorOf(agent.Alloc(vast, &ferry.RegionOptions{Name: text(n)})) }},
		{"a name to look up", 4096, func(n int64) error { return errorOf(peer.Lookup(ctx, text(n))) }},
		{"the header of SendActive", 4096, func(n int64) error { return peer.SendActive(ctx, 1, unreadable[:n], nil) }},
		{"the header of StartSendActive", 4096, func(n int64) error { return errorOf(peer.StartSendActive(1, unreadable[:n], nil)) }},
		{"the header of Call", 4096, func(n int64) error { return errorOf(peer.Call(ctx, 1, unreadable[:n], nil, nil)) }},
		{"a listener's name", 255, func(n int64) error { return errorOf(agent.ListenStream(text(n))) }},
		{"a stream's name", 255, func(n int64) error { return errorOf(peer.DialStream(ctx, text(n))) }},
	}
}

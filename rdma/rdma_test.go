package rdma_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/rdma"
)

// The reason depends on the machine: it may lack the library, or the kernel's part.
func TestWithoutADeviceTCPWorksAndTheReasonIsGiven(t *testing.T) {
	drivers := []ferry.Driver{rdma.New(&rdma.Options{Devices: []string{"absent0"}})}
	_, refusal := ferry.New(ferry.Config{Transports: []string{"rdma"}, Drivers: drivers})
	testkit.Want(t, refusal, ferry.ErrUnreachable)

	var agents [2]*ferry.Agent
	var blocks [2]ferry.Blocks
	memory := [2][]byte{[]byte("....."), []byte("moved")}
	for i := range agents {
		agent, err := ferry.New(ferry.Config{Transports: []string{"tcp", "rdma"}, Drivers: drivers})
		testkit.Must(t, err)
		defer agent.Close()
		region, err := agent.Register(memory[i], nil)
		testkit.Must(t, err)
		list, err := ferry.NewList(region.Key().Span())
		testkit.Must(t, err)
		agents[i], blocks[i] = agent, list.All()
	}
	peer, err := agents[0].Connect(t.Context(), agents[1].Ticket())
	testkit.Must(t, err)
	transfer, err := peer.NewTransfer(ferry.Request{Op: ferry.Read, Local: blocks[0], Remote: blocks[1]})
	testkit.Must(t, err)
	testkit.Must(t, transfer.Post(t.Context()))
	testkit.Must(t, transfer.Wait())

	_, reason, _ := strings.Cut(refusal.Error(), ", but ")
	stats := transfer.Stats()
	saysWhy := func(r ferry.Rejection) bool { return r.Route == "rdma" && r.Reason == "at this agent, "+reason }
	if string(memory[0]) != "moved" || stats.Route != "tcp" || reason == "" || !slices.ContainsFunc(stats.Rejected, saysWhy) {
		t.Errorf("got %q and %+v, after %v", memory[0], stats, refusal)
	}
}

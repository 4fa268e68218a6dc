package metrics_test

import (
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

// The shortest timed operation, where counting weighs the most. docs/metrics.md says how to profile it.
func BenchmarkSmallestTransfer(b *testing.B) {
	agent, err := ferry.New(ferry.Config{})
	testkit.Must(b, err)
	defer agent.Close()
	region, err := agent.Register(make([]byte, 16), nil)
	testkit.Must(b, err)
	words, err := ferry.NewList(ferry.Span{Key: region.Key(), Len: 8, Stride: 8, Count: 2})
	testkit.Must(b, err)
	transfer, err := agent.Self().NewTransfer(ferry.Request{Op: ferry.Write, Local: words.Pick([]int{0}), Remote: words.Pick([]int{1})})
	testkit.Must(b, err)
	for b.Loop() {
		if transfer.Post(b.Context()) != nil || transfer.Wait() != nil {
			b.Fatal("the transfer failed")
		}
	}
}

package ferry_test

import (
	"context"
	"fmt"

	"github.com/ferry/ferry"
)

// alphabet is a store that makes up its bytes. It keeps nothing for a run, so it is its own StoreRun.
type alphabet struct{}

func (a alphabet) Begin(context.Context, ferry.Access) (ferry.StoreRun, error) { return a, nil }
func (alphabet) Commit(context.Context) error                                  { return nil }
func (alphabet) Abort()                                                        {}

func (alphabet) Move(_ context.Context, pieces []ferry.Piece) error {
	for _, piece := range pieces {
		for i := range piece.Data {
			piece.Data[i] = 'a' + byte((piece.Offset+int64(i))%26)
		}
	}
	return nil
}

func ExampleAgent_RegisterStore() {
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()
	letters, err := agent.RegisterStore(alphabet{}, 1<<40, &ferry.RegionOptions{Prot: ferry.RemoteRead})
	check(err)
	memory, err := agent.Register(make([]byte, 6), nil)
	check(err)

	check(agent.Self().Read(context.Background(), memory.Key().Span(), ferry.Span{Key: letters.Key(), Offset: 23, Len: 6}))
	fmt.Printf("%s\n", memory.Bytes())
	// Output: xyzabc
}

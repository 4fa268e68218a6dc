package file_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage/file"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Memory is saved to a new file, which is on disk when Write returns.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "ferry")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	agent, err := ferry.New(ferry.Config{})
	check(err)
	defer agent.Close()
	memory, err := agent.Register([]byte("a checkpoint"), nil)
	check(err)

	path := filepath.Join(dir, "step-1")
	saved, err := file.Open(agent, path, &file.Options{Create: true, Size: memory.Key().Size(), Durable: true})
	check(err)
	check(agent.Self().Write(ctx, memory.Key().Span(), saved.Key().Span()))

	infos, err := file.Stat(ctx, []string{path, filepath.Join(dir, "step-2")})
	check(err)
	for _, info := range infos {
		fmt.Println(info.Exists, info.Size)
	}
	// Output:
	// true 12
	// false 0
}

package run

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/storage/file"
)

func TestReadme(test *testing.T) {
	//block README.md 1
	want(test, string(mine.Bytes()), "ddddbbbb")
}

func TestGuide(test *testing.T) {
	test.Chdir(test.TempDir())
	check(os.WriteFile("model.safetensors", []byte("weights"), 0o600))
	other, buf := newAgent(test), make([]byte, 4096)
	//block docs/guide.md 1
	//block docs/guide.md 2
	want(test, model.Key().Size(), int64(len("weights")))

	copy(cache.Bytes()[7*4096:], "seventh")
	mine = must(other.Register(buf, nil))
	key, n, m, free, wanted := must(peer.Lookup(ctx, "kv")), int64(1), int64(8), []int{0}, []int{7}
	//block docs/guide.md 3
	want(test, string(buf[:7]), "seventh")
	want(test, string(must(agent.NextNotification(ctx)).Data), "done")
}

func TestMemory(test *testing.T) {
	agent, size := newAgent(test), int64(32<<10)
	//block docs/memory.md 1
	want(test, pool.Key().Prot(), ferry.LocalWrite|ferry.RemoteRead)
}

func TestFiles(test *testing.T) {
	agent, path, content := newAgent(test), test.TempDir()+"/kv", bytes.Repeat([]byte("kv"), 16<<10)
	cache, evicted, free := must(ferry.NewList(must(agent.Register(content, nil)).Key().Span())), []int{0}, []int{0}
	//block docs/files.md 1
	check(t.Post(ctx))
	check(t.Wait())
	want(test, bytes.Equal(must(os.ReadFile(path)), content), true)
}

func TestRoutes(test *testing.T) {
	_, peer := connected(test)
	//block docs/routes.md 1
	want(test, routes[1].Route, "shm/map")
	//block docs/routes.md 2
	want(test, costs[slices.IndexFunc(costs, func(c ferry.Cost) bool { return c.Chosen })].Route, "shm/map")
}

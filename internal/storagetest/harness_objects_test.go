package storagetest

import (
	"context"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"gocloud.dev/blob"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
	"github.com/ferry/ferry/internal/testkit/daemon"
	"github.com/ferry/ferry/storage"
	"github.com/ferry/ferry/storage/object"
)

// A provider is a kind of object store, and the program that stands for it.
type provider struct {
	name, program string
	object.Provider
	launch func(dir string) (*server, error)
	// pins says whether a GET asks for one version.
	pins func(*http.Request) bool
	// checksKeys is false if the program lets anyone in.
	checksKeys bool
	// shared is made when a test first needs it. Tests don't run in parallel.
	shared *server
}

var providers = []*provider{seaweedS3}

// A server has one bucket.
type server struct {
	*daemon.Process
	bucket string
	stop   func()
	open   func(t *testing.T, client *http.Client, bucket string, goodKeys bool) *blob.Bucket
	// unfinished is nil if uploads can't be listed.
	unfinished func(t *testing.T, bucket *blob.Bucket, prefix string) []string
}

var (
	serversDir string
	prefixes   int
)

func TestMain(m *testing.M) {
	var err error
	if serversDir, err = os.MkdirTemp("", "storagetest"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(serversDir) //nolint:errcheck // the tests have ended
	m.Run()
	for _, p := range providers {
		if p.shared != nil {
			p.shared.stop()
		}
	}
}

func (p *provider) start(t *testing.T) *server {
	daemon.Need(t, p.program)
	dir, err := os.MkdirTemp(serversDir, p.name)
	testkit.Must(t, err)
	s, err := p.launch(dir)
	testkit.Must(t, err)
	return s
}

func (p *provider) kind() kind {
	return kind{
		name: p.name, whole: true,
		prepare: func(t *testing.T) {
			if p.shared == nil {
				p.shared = p.start(t)
			}
		},
		newShelf: func(t *testing.T) shelf { return p.newPrefix(t, p.shared) },
	}
}

// onEveryProvider runs a case that only objects have.
func onEveryProvider(t *testing.T, where []placement, test func(*rig, *prefix)) {
	for _, p := range providers {
		t.Run(p.name, func(t *testing.T) {
			p.kind().prepare(t)
			for _, place := range where {
				t.Run(place.String(), func(t *testing.T) {
					r := newRig(t, p.kind(), place)
					test(r, r.shelf.(*prefix))
				})
			}
		})
	}
}

// A detour sees each request that ferry makes, and may send it on.
type detour func(request *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error)

type prefix struct {
	t *testing.T
	*provider
	*server
	path      string
	transport *http.Transport
	detour    atomic.Pointer[detour]
	// direct goes around ferry and the detour.
	direct  *blob.Bucket
	objects *object.Bucket
}

// newPrefix also fails the test if it leaves a multipart upload behind.
func (p *provider) newPrefix(t *testing.T, s *server) *prefix {
	prefixes++
	x := &prefix{t: t, provider: p, server: s, path: strconv.Itoa(prefixes) + "/", transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	t.Cleanup(x.transport.CloseIdleConnections)
	x.direct = s.open(t, &http.Client{Transport: x.transport}, s.bucket, true)
	x.use(s.bucket, true)
	if s == p.shared {
		t.Cleanup(x.wantNoUploads)
	}
	return x
}

func (x *prefix) use(bucket string, goodKeys bool) {
	var err error
	x.objects, err = object.New(x.server.open(x.t, &http.Client{Transport: x}, bucket, goodKeys), x.Provider)
	testkit.Must(x.t, err)
}

func (x *prefix) RoundTrip(request *http.Request) (*http.Response, error) {
	if d := x.detour.Load(); d != nil {
		return (*d)(request, x.transport.RoundTrip)
	}
	return x.transport.RoundTrip(request)
}

func (x *prefix) divert(d detour) { x.detour.Store(&d) }

func (x *prefix) uploads() []string {
	if x.unfinished == nil {
		return nil
	}
	return x.unfinished(x.t, x.direct, x.path)
}

func (x *prefix) wantNoUploads() {
	testkit.Must(x.t, x.objects.Close())
	if left := x.uploads(); len(left) > 0 {
		x.t.Errorf("uploads are left behind: %q", left)
	}
}

func (x *prefix) put(name string, content []byte) {
	testkit.Must(x.t, x.direct.WriteAll(x.t.Context(), x.path+name, content, nil))
}

func (x *prefix) get(name string) []byte {
	content, err := x.direct.ReadAll(x.t.Context(), x.path+name)
	testkit.Must(x.t, err)
	return content
}

func (x *prefix) lose(name string) (cause string, kind error) {
	testkit.Must(x.t, x.direct.Delete(x.t.Context(), x.path+name))
	return "no such key", ferry.ErrNotFound
}

func (x *prefix) open(agent *ferry.Agent, name string, o options) (*ferry.Region, error) {
	return x.objects.Open(x.t.Context(), agent, x.path+name, &object.Options{Region: o.region, Size: o.size, Depth: o.depth, AnyLength: o.anyLength})
}

func (x *prefix) stat(ctx context.Context, names []string) ([]storage.Info, error) {
	var keys []string
	for _, name := range names {
		keys = append(keys, x.path+name)
	}
	return x.objects.Stat(ctx, keys)
}

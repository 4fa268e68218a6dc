package storagetest

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"gocloud.dev/blob"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

type send = func(*http.Request) (*http.Response, error)

func TestAnObjectThatChangesDuringAReadIsAnError(t *testing.T) {
	const size = 17 * mib
	onEveryProvider(t, remotePlacements(), func(r *rig, x *prefix) {
		for _, change := range []func(){
			func() { r.put("x", noise(2, size)) },
			func() { r.put("x", noise(2, 10)) },
			func() { _, _ = r.lose("x") },
		} {
			r.put("x", noise(1, size))
			key, memory := r.region("x", options{depth: 1}).Key(), guards(size)
			var gets atomic.Int64
			x.divert(func(request *http.Request, send send) (*http.Response, error) {
				if gets.Add(1) == 2 {
					if change(); !x.pins(request) {
						r.Errorf("the second request asks for no version: %v", request.Header)
					}
				}
				return send(request)
			})
			r.wantFailure(r.move(load, key.Span(), r.memory(memory).Span()), ferry.ErrStale, `x"`, "replaced or deleted")
			x.detour.Store(nil)
		}
	})
}

// The first requests leave before any version is known, so only their answers can show a change.
func TestAChangeBetweenTheFirstParallelRequestsIsAnError(t *testing.T) {
	const size = 16 * mib
	onEveryProvider(t, []placement{own}, func(r *rig, x *prefix) {
		key := r.stored("x", noise(1, size))
		var arrived atomic.Int64
		both, changed := make(chan struct{}), make(chan struct{})
		x.divert(func(request *http.Request, send send) (*http.Response, error) {
			if arrived.Add(1) == 2 {
				close(both)
				<-changed
				return send(request)
			}
			defer close(changed)
			select {
			case <-both:
			case <-r.ctx.Done():
				return nil, r.ctx.Err()
			}
			response, err := send(request)
			if err == nil {
				defer response.Body.Close()
				var old []byte
				old, err = io.ReadAll(response.Body)
				response.Body = io.NopCloser(bytes.NewReader(old))
			}
			r.put("x", noise(2, size))
			return response, err
		})
		r.wantFailure(r.move(load, key.Span(), r.memory(guards(size)).Span()), ferry.ErrStale, "replaced")
	})
}

func TestAWrongAnswerIsNoSuccess(t *testing.T) {
	const size = 100_000
	for name, spoil := range map[string]detour{
		"the range is ignored": func(request *http.Request, send send) (*http.Response, error) {
			response, err := send(request)
			if err == nil {
				response.StatusCode = http.StatusOK
				response.Header.Del("Content-Range")
			}
			return response, err
		},
		"the body is cut": func(request *http.Request, send send) (*http.Response, error) {
			response, err := send(request)
			if err == nil {
				response.Body.Close()
				response.Body = io.NopCloser(iotest.ErrReader(io.EOF))
			}
			return response, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryProvider(t, []placement{own}, func(r *rig, x *prefix) {
				key := r.stored("x", noise(1, size))
				x.divert(spoil)
				err := r.move(load, ferry.Span{Key: key, Offset: 10, Len: 500}, r.memory(guards(500)).Span())
				if err == nil || !strings.Contains(err.Error(), `x"`) {
					r.Errorf("got %v, want an error that names the key", err)
				}
			})
		})
	}
}

func TestNeighboursShareARequest(t *testing.T) {
	const blocks, block = 500, 1000
	onEveryProvider(t, remotePlacements(), func(r *rig, x *prefix) {
		key := r.stored("x", noise(1, 2*blocks*block))
		var mu sync.Mutex
		var requests []string
		x.divert(func(request *http.Request, send send) (*http.Response, error) {
			mu.Lock()
			requests = append(requests, request.Method)
			mu.Unlock()
			return send(request)
		})
		memory := r.memory(guards(blocks * block))
		testkit.Must(r, r.move(load, ferry.Span{Key: key, Len: block, Stride: 2 * block, Count: blocks}, ferry.Span{Key: memory, Len: block, Stride: block, Count: blocks}))
		if len(requests) != 1 {
			r.Errorf("every other block of a megabyte took %d requests: %.10q", len(requests), requests)
		}
	})
}

func TestACompressedObjectIsReadAsStored(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(bytes.Repeat(noise(0, 1000), 50))
	testkit.Must(t, packer.Close())
	onEveryProvider(t, []placement{own}, func(r *rig, x *prefix) {
		testkit.Must(r, x.direct.WriteAll(r.ctx, x.path+"x", packed.Bytes(), &blob.WriterOptions{ContentEncoding: "gzip", ContentType: "text/plain"}))
		key := r.region("x", options{}).Key()
		for _, offset := range []int64{0, 100} {
			memory := guards(packed.Len() - int(offset))
			testkit.Must(r, r.move(load, ferry.Span{Key: key, Offset: offset, Len: int64(len(memory))}, r.memory(memory).Span()))
			r.wantBytes("the memory", memory, packed.Bytes()[offset:])
		}
	})
}

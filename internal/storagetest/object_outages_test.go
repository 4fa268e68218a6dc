package storagetest

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func onS3(t *testing.T) (*rig, *prefix) {
	seaweedS3.kind().prepare(t)
	r := newRig(t, seaweedS3.kind(), own)
	return r, r.shelf.(*prefix)
}

func TestACancelledWriteDoesNotRepeatItsCompletion(t *testing.T) {
	r, x := onS3(t)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	var completions atomic.Int32
	ended := make(chan struct{})
	x.divert(func(q *http.Request, send send) (*http.Response, error) {
		if q.Method == http.MethodPost && q.URL.Query().Has("uploadId") && completions.Add(1) == 1 {
			cancel()
			<-ended
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{}, Body: http.NoBody, Request: q}, nil
		}
		return send(q)
	})
	key := r.region("x", options{size: severalParts}).Key()
	err := r.post(ctx, r.request(save, r.blocks(key.Span()), r.blocks(r.memory(noise(0, severalParts)).Span()))).Wait()
	r.wantFailure(err, context.Canceled, `x"`)
	r.put("x", noise(1, 100))
	close(ended)
	testkit.Must(r, x.objects.Close())
	r.wantBytes("the later object", r.get("x"), noise(1, 100))
}

func TestAnAbortOutlastsTheRetriesOfTheSDK(t *testing.T) {
	r, x := onS3(t)
	var aborts atomic.Int32
	aborted := make(chan struct{})
	x.divert(func(q *http.Request, send send) (*http.Response, error) {
		if q.Method == http.MethodPut || q.Method == http.MethodDelete && aborts.Add(1) <= 3 {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		}
		if q.Method == http.MethodDelete {
			defer close(aborted)
		}
		return send(q)
	})
	key := r.region("x", options{size: severalParts}).Key()
	r.wantFailure(r.move(save, key.Span(), r.memory(noise(0, severalParts)).Span()), ferry.ErrUnreachable, `x"`)
	select {
	case <-aborted:
	case <-r.ctx.Done():
	}
	if left := x.uploads(); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestABrokenBodyIsAskedForAgain(t *testing.T) {
	r, x := onS3(t)
	key, got := r.stored("x", noise(0, mib)), guards(mib)
	var requests atomic.Int32
	x.divert(func(q *http.Request, send send) (*http.Response, error) {
		answer, err := send(q)
		if err == nil && requests.Add(1) <= 2 {
			answer.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(io.LimitReader(answer.Body, 1000), iotest.ErrReader(io.ErrUnexpectedEOF)), answer.Body}
		}
		return answer, err
	})
	testkit.Must(r, r.move(load, key.Span(), r.memory(got).Span()))
	r.wantBytes("the memory", got, noise(0, mib))
}

func TestAKeyLikeAFolderIsNotWritten(t *testing.T) {
	r, _ := onS3(t)
	key := r.region("dir/", options{size: 100}).Key()
	r.wantFailure(r.move(save, key.Span(), r.memory(noise(0, 100)).Span()), ferry.ErrInvalid, `dir/"`, "ends in a slash")
}

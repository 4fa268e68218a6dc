package storagetest

import (
	"context"
	"net/http"
	"testing"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/testkit"
)

func TestAPartialWriteIsRefusedWithTheReason(t *testing.T) {
	onEveryProvider(t, placements(), func(r *rig, _ *prefix) {
		key, memory := r.stored("x", noise(0, 100)), r.memory(noise(1, 100))
		for reason, ranges := range map[string][][2]int64{
			"ends at byte 60 of 100": {{0, 60}},
			"leaves a gap":           {{40, 60}},
			"overlaps itself":        {{0, 60}, {50, 50}},
			"at byte":                {{0, 50}, {40, 10}, {60, 40}}, // as many bytes as a whole one
		} {
			var stored, sent []ferry.Span
			for _, part := range ranges {
				stored, sent = append(stored, ferry.Span{Key: key, Offset: part[0], Len: part[1]}), append(sent, ferry.Span{Key: memory, Len: part[1]})
			}
			r.wantFailure(r.run(r.request(save, r.blocks(stored...), r.blocks(sent...))), ferry.ErrInvalid, `x"`, "whole object", reason)
			r.wantBytes("the object", r.get("x"), noise(0, 100))
		}
		key = r.region("x", options{size: 1000, anyLength: true}).Key()
		testkit.Must(r, r.move(save, ferry.Span{Key: key, Len: 60}, ferry.Span{Key: memory, Len: 60}))
		r.wantBytes("the shorter object", r.get("x"), noise(1, 60))
	})
}

func TestACancelledWriteLeavesNoUpload(t *testing.T) {
	const size = 20 * mib
	onEveryProvider(t, placements(), func(r *rig, x *prefix) {
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		h := r.hold(ctx, save, size)
		r.awaitBytes(h, 16*mib)
		if x.unfinished != nil {
			r.await("the upload", func() bool { return len(x.uploads()) == 1 })
		}
		cancel()
		testkit.Want(r, h.Wait(), context.Canceled)
		testkit.Must(r, r.peer.Flush(r.ctx))
		x.wantNoUploads()
		r.wantBytes("the object", r.get(heldName), h.before)
	})
}

// The server has made the upload, and the answer with its ID is still on its way.
func TestACancelDuringTheFirstRequestLeavesNoUpload(t *testing.T) {
	seaweedS3.kind().prepare(t)
	r := newRig(t, seaweedS3.kind(), own)
	x, ended := r.shelf.(*prefix), make(chan struct{})
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	x.divert(func(request *http.Request, send send) (*http.Response, error) {
		response, err := send(request)
		if request.URL.Query().Has("uploads") {
			cancel()
			<-ended
		}
		return response, err
	})
	key := r.region("x", options{size: severalParts}).Key()
	err := r.post(ctx, r.request(save, r.blocks(key.Span()), r.blocks(r.memory(noise(0, severalParts)).Span()))).Wait()
	left := x.uploads()
	close(ended)
	if testkit.Want(r, err, context.Canceled); len(left) != 1 {
		r.Fatalf("before the answer there were the uploads %q, want one", left)
	}
	x.wantNoUploads()
}

func TestARefusedPartLeavesTheOldObject(t *testing.T) {
	const size = 20 * mib
	onEveryProvider(t, remotePlacements(), func(r *rig, x *prefix) {
		r.put("x", noise(0, 10))
		key := r.region("x", options{size: size}).Key()
		x.divert(func(request *http.Request, send send) (*http.Response, error) {
			if request.ContentLength < 3*mib || request.ContentLength > 5*mib { // all but the last part
				return send(request)
			}
			request.Body.Close()
			return &http.Response{StatusCode: http.StatusRequestEntityTooLarge, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
		})
		r.wantFailure(r.move(save, key.Span(), r.memory(noise(1, size)).Span()), ferry.ErrLimit, `x"`, "413")
		r.wantBytes("the object", r.get("x"), noise(0, 10))
	})
}

package bucket

import (
	"context"
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/zeebo/xxh3"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/protocol"
	"github.com/ferry/ferry/storage/object"
)

// uploadDepth is how many requests one upload has going at once.
const uploadDepth = 8

// An upload makes the object of a file of several parts, with one WRITE that starts at the first part
// that the old object has wrong. The parts wait their turn in their slots. That can't jam, since they
// are dealt out in order: the one that all wait for already has a slot.
type upload struct {
	to   *Destination
	file int

	// turns has a channel for each offset that is next or awaited, which closes when it is next. The
	// destination's lock guards it.
	turns map[int64]chan struct{}

	// The rest belongs to the part whose turn it is.
	kept []xxh3.Uint128 // the hashes of the parts before the WRITE began
	pipe *io.PipeWriter
	// ended is closed when the WRITE has, and err is set.
	ended chan struct{}
	err   error
}

func (d *Destination) uploadOf(file int) *upload {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.uploads[file] == nil {
		first := make(chan struct{})
		close(first)
		d.uploads[file] = &upload{to: d, file: file, turns: map[int64]chan struct{}{0: first}}
	}
	return d.uploads[file]
}

func (u *upload) turn(offset int64) chan struct{} {
	u.to.mu.Lock()
	defer u.to.mu.Unlock()
	if u.turns[offset] == nil {
		u.turns[offset] = make(chan struct{})
	}
	return u.turns[offset]
}

func (u *upload) take(ctx context.Context, part *folder.Part) error {
	select {
	case <-u.turn(part.Offset):
	case <-ctx.Done():
		return ctx.Err()
	}
	end := part.Offset + int64(len(part.Data))
	last := end == u.to.manifest[u.file].Size
	if part.Held && u.pipe == nil {
		u.kept = append(u.kept, part.Sum)
	} else if err := u.send(ctx, part.Data, last); err != nil {
		return err
	}
	close(u.turn(end))
	u.to.mu.Lock()
	defer u.to.mu.Unlock()
	if delete(u.turns, part.Offset); last {
		delete(u.to.uploads, u.file)
	}
	return nil
}

func (u *upload) send(ctx context.Context, data []byte, last bool) error {
	// A batch is cancelled only when the pull has failed.
	defer context.AfterFunc(ctx, u.to.stop)()
	if u.pipe == nil {
		u.start()
		if err := u.sendKept(ctx); err != nil {
			return err
		}
	}
	if err := u.write(data); err != nil || !last {
		return err
	}
	if <-u.ended; u.err != nil {
		return u.err
	}
	key := u.to.prefix + u.to.manifest[u.file].Path
	answer, err := u.to.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &u.to.bucket, Key: aws.String(key)})
	if err == nil {
		u.to.items[u.file].written = bare(answer.ETag)
	}
	return err
}

func (u *upload) start() {
	var from *io.PipeReader
	from, u.pipe = io.Pipe()
	u.ended = make(chan struct{})
	u.to.writes.Go(func() {
		defer close(u.ended)
		defer from.Close()
		u.err = u.to.writeObject(u.to.lifetime, &u.to.manifest[u.file], &stream{pipe: from})
	})
}

func (u *upload) write(data []byte) error {
	if _, err := u.pipe.Write(data); err != nil {
		<-u.ended
		return u.err
	}
	return nil
}

// sendKept reads the parts again, since a WRITE replaces the whole object.
func (u *upload) sendKept(ctx context.Context) error {
	var data []byte
	for i, sum := range u.kept {
		if data == nil {
			data = make([]byte, protocol.SlotSize)
		}
		if err := u.to.readOld(ctx, u.file, int64(i)*protocol.SlotSize, data); err != nil && !errors.Is(err, errChanged) {
			return err
		} else if err != nil || xxh3.Hash128(data) != sum {
			return errors.New("the old copy changed during the pull")
		}
		if err := u.write(data); err != nil {
			return err
		}
	}
	return nil
}

func (d *Destination) writeObject(ctx context.Context, entry *folder.Entry, content ferry.Store) error {
	from, err := d.agent.RegisterStore(content, entry.Size, &ferry.RegionOptions{Prot: ferry.LocalRead})
	if err != nil {
		return err
	}
	defer from.Close(context.WithoutCancel(ctx))
	to, err := d.location.Objects.Open(ctx, d.agent, d.prefix+entry.Path, &object.Options{Size: entry.Size, Depth: uploadDepth})
	if err != nil {
		return err
	}
	defer to.Close(context.WithoutCancel(ctx))
	return d.agent.Self().Write(ctx, from.Key().Span(), to.Key().Span())
}

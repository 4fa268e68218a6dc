package bucket

import (
	"bytes"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/ferry/ferry/internal/folder"
)

// Recall implements [folder.Destination]. What the server won't give is not held, and so is fetched.
func (d *Destination) Recall(ctx context.Context, parts []folder.Part) error {
	return each(ctx, d.place, parts, func(ctx context.Context, part *folder.Part) error {
		if it := &d.items[part.File]; it.old == "" || it.differs.Load() {
			return nil
		}
		err := d.readOld(ctx, part.File, part.Offset, part.Data)
		if errors.Is(err, errChanged) || status(err) != 0 {
			return nil
		}
		part.Held = err == nil
		return d.describe("read", d.manifest[part.File].Path, err)
	})
}

func (d *Destination) readOld(ctx context.Context, file int, offset int64, data []byte) error {
	entry := &d.manifest[file]
	return d.read(ctx, version{path: entry.Path, size: entry.Size, etag: d.items[file].old}, offset, data)
}

// Store implements [folder.Destination].
func (d *Destination) Store(ctx context.Context, parts []folder.Part) error {
	return each(ctx, d.place, parts, func(ctx context.Context, part *folder.Part) error {
		entry := &d.manifest[part.File]
		if !part.Held {
			d.items[part.File].differs.Store(true)
		}
		var err error
		if int64(len(part.Data)) < entry.Size {
			err = d.uploadOf(part.File).take(ctx, part)
		} else if !part.Held {
			err = d.put(ctx, part.File, entry.Path, part.Data)
		}
		return d.describe("write", entry.Path, err)
	})
}

// put writes an entry's object in one request.
func (d *Destination) put(ctx context.Context, i int, path string, data []byte) error {
	answer, err := d.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &d.bucket, Key: aws.String(d.prefix + path), Body: bytes.NewReader(data),
	})
	if err == nil {
		d.items[i].written = bare(answer.ETag)
	}
	return err
}

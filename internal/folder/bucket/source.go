package bucket

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferry/ferry/internal/folder"
)

// A Source reads the objects below a prefix. A file's version is its object's ETag.
type Source struct{ *place }

// NewSource takes s3://bucket/prefix. It checks that there is something to serve, without listing it all.
func NewSource(ctx context.Context, url string) (*Source, error) {
	place, err := openPlace(ctx, url)
	if err != nil {
		return nil, err
	}
	s := &Source{place}
	if err := s.check(ctx); err != nil {
		return nil, errors.Join(s.describe("serve", "", err), s.location.Close())
	}
	return s, nil
}

func (s *Source) check(ctx context.Context) error {
	for _, err := range s.objects(ctx, fullPage) {
		return err
	}
	return s.whyEmpty(ctx)
}

// whyEmpty is an error, since a prefix with nothing below it is most often mistyped.
func (s *Source) whyEmpty(ctx context.Context) error {
	if s.isObject(ctx) {
		return errors.New("it is an object, not a prefix")
	}
	return errors.New("there are no objects")
}

// List implements [folder.Source].
func (s *Source) List(ctx context.Context) (folder.Manifest, error) {
	t := newTree()
	empty := true
	for found, err := range s.objects(ctx, fullPage) {
		if err == nil {
			err = t.add(found)
		}
		if err != nil {
			return nil, s.describe("list", "", err)
		}
		empty = false
	}
	if empty {
		return nil, s.describe("list", "", s.whyEmpty(ctx))
	}
	return t.manifest(), nil
}

// Read implements [folder.Source].
func (s *Source) Read(ctx context.Context, listed folder.Manifest, parts []folder.Part) error {
	return each(ctx, s.place, parts, func(ctx context.Context, part *folder.Part) error {
		entry := &listed[part.File]
		err := s.read(ctx, version{path: entry.Path, size: entry.Size, etag: entry.Version}, part.Offset, part.Data)
		if errors.Is(err, errChanged) {
			return fmt.Errorf("%q changed while it was being served", s.url(entry.Path))
		}
		return s.describe("read", entry.Path, err)
	})
}

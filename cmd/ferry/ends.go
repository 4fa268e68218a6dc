package main

import (
	"context"
	"fmt"
	"regexp"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/folder"
	"github.com/ferry/ferry/internal/folder/bucket"
	"github.com/ferry/ferry/internal/folder/disk"
	"github.com/ferry/ferry/internal/s3url"
)

func openSource(ctx context.Context, place string) (folder.Source, error) {
	if s3url.Is(place) {
		return bucket.NewSource(ctx, place)
	}
	if err := checkPath(place); err != nil {
		return nil, err
	}
	return disk.NewSource(place)
}

func openDestination(ctx context.Context, agent *ferry.Agent, place string) (folder.Destination, error) {
	if s3url.Is(place) {
		return bucket.NewDestination(ctx, agent, place)
	}
	if err := checkPath(place); err != nil {
		return nil, err
	}
	return disk.NewDestination(place), nil
}

// checkPath keeps a mistyped or foreign URL from becoming a local folder, where the user would
// believe the copy to be in a bucket.
func checkPath(path string) error {
	if likeURL, _ := regexp.MatchString(`(?i)^[\s"']*(s3:|s3//|[a-z][a-z0-9+]+://)`, path); likeURL {
		return fmt.Errorf("%q is not like s3://bucket/prefix; for a folder of that name, put ./ in front", path)
	}
	return nil
}

package folder

import (
	"context"

	"github.com/zeebo/xxh3"
)

// LargePart is the size from which a part's memory starts at a page, so that it can go straight to a disk.
const LargePart = 512 << 10

// A Part is a range of a file, with the memory for it. An empty file has one empty part.
type Part struct {
	// File is an index into the manifest.
	File   int
	Offset int64
	Data   []byte
	// Held says that the destination has these bytes already.
	Held bool
	// Sum is the hash of Data.
	Sum xxh3.Uint128
}

// A Source is a tree to serve. Its methods are called concurrently.
type Source interface {
	// List describes the tree as it is now.
	List(ctx context.Context) (Manifest, error)
	// Read fills the parts' Data. It fails if a file is no longer as it was listed.
	Read(ctx context.Context, listed Manifest, parts []Part) error
}

// A Destination takes one pull. Between Begin and Commit, every part of every file goes through
// Recall and then Store, once, in concurrent batches.
type Destination interface {
	// Begin refuses a manifest that can't be stored, before any data moves.
	Begin(ctx context.Context, manifest Manifest) error
	// Recall fills Data and sets Held for each part of which there is a copy, right or wrong.
	Recall(ctx context.Context, parts []Part) error
	// Store takes parts that match the server's hashes. Held is still set where the copy was right.
	Store(ctx context.Context, parts []Part) error
	// Commit puts the files in their places, durably.
	Commit(ctx context.Context) error
	// Close ends the pull. Without a Commit, it keeps what was stored for the next one to recall.
	Close() error
}

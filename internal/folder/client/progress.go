package client

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/ferry/ferry/internal/folder"
)

// maxRoutes bounds what a server can make the client remember.
const maxRoutes = 8

// Progress counts the bytes that have been checked and stored.
type Progress struct {
	mu             sync.Mutex
	received, held int64
	files          int64
	routes         []string
	offeredRoute   string
}

// Bytes returns how many bytes came from the server, and how many the destination had already.
func (p *Progress) Bytes() (received, held int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.received, p.held
}

// Files counts the files whose last part has been stored.
func (p *Progress) Files() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.files
}

// Route returns the routes that the data took, joined by "+", or the one that it would have taken.
func (p *Progress) Route() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(strings.Join(p.routes, "+"), p.offeredRoute)
}

func (p *Progress) add(manifest folder.Manifest, parts []folder.Part, routes string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, part := range parts {
		if part.Offset+int64(len(part.Data)) == manifest[part.File].Size {
			p.files++
		}
		if part.Held {
			p.held += int64(len(part.Data))
		} else {
			p.received += int64(len(part.Data))
		}
	}
	for route := range strings.SplitSeq(routes, "+") {
		if route != "" && len(p.routes) < maxRoutes && !slices.Contains(p.routes, route) {
			p.routes = append(p.routes, route)
		}
	}
}

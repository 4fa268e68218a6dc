package etcd

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/ferry/ferry"
	"github.com/ferry/ferry/internal/fault"
	"github.com/ferry/ferry/internal/printable"
	"github.com/ferry/ferry/internal/wire"
)

// An Entry is one life of a published agent. After a restart the agent has another Ticket.
type Entry struct {
	_ struct{}
	_ [0]func() // not comparable, so that it can gain a slice

	// Name is the agent's [ferry.Config.Name].
	Name string
	// Ticket is for [ferry.Agent.Connect]. It has the addresses, and no secret.
	Ticket string
}

func sameLife(a, b Entry) bool { return a.Name == b.Name && a.Ticket == b.Ticket }

const (
	recordVersion = 1
	maxRecord     = 64 << 10
)

// A record is an entry as stored. Every later release must read it, so fields are only ever added.
type record struct {
	Version int    `json:"version"`
	Ticket  string `json:"ticket"`
	// Holder tells one publication from every other, and names its lifeline.
	Holder string `json:"holder"`
	// Place is where that lifeline can be tried. It is empty if there is none.
	Place string `json:"place,omitempty"`
}

func (r record) encode() string {
	text, _ := json.Marshal(r) // never fails
	return string(text)
}

// A listing is a record that has passed every check.
type listing struct {
	identity      wire.Identity
	holder, place string
}

func (l listing) entry() Entry {
	return Entry{Name: l.identity.Name, Ticket: wire.Ticket{Identity: l.identity}.Text()}
}

// key escapes the name, so that no key of one directory is also that of another below its prefix.
func (d *Directory) key(name string) string { return d.prefix + url.PathEscape(name) }

// parse trusts nothing. Its errors don't quote the value, which may hold a secret.
func (d *Directory) parse(kv *mvccpb.KeyValue) (listing, error) {
	refuse := func(format string, args ...any) (listing, error) {
		return listing{}, fault.New(ferry.ErrInvalid, "the entry at %q "+format, append([]any{kv.Key}, args...)...)
	}
	if len(kv.Value) > maxRecord {
		return refuse("has %d bytes, and the most is %d", len(kv.Value), maxRecord)
	}
	var r record
	err := json.Unmarshal(kv.Value, &r)
	if r.Version > recordVersion { // even after an error: its other fields may have changed type
		return refuse("has version %d, and this ferry reads version %d", r.Version, recordVersion)
	}
	if err != nil || r.Version != recordVersion {
		return refuse("is not one of ferry's")
	}
	ticket, err := wire.ParseTicket(r.Ticket)
	switch {
	case err != nil:
		return refuse("has a bad ticket (%v)", err)
	case ticket.Secret != "":
		return refuse("carries a secret")
	case ticket.Name == "" || ticket.Incarnation == wire.Incarnation{}:
		return refuse("names no agent")
	case d.key(ticket.Name) != string(kv.Key):
		return refuse("names another agent than its key does")
	}
	return listing{identity: ticket.Identity, holder: r.Holder, place: r.Place}, nil
}

// accept is parse for the readers of many entries, whom one bad entry must not stop.
func (d *Directory) accept(kv *mvccpb.KeyValue) (Entry, bool) {
	if strings.Contains(strings.TrimPrefix(string(kv.Key), d.prefix), "/") {
		return Entry{}, false // another directory's
	}
	l, err := d.parse(kv)
	if err != nil {
		d.log.Warn("skipping an entry", "error", printable.Line(err.Error()))
		return Entry{}, false
	}
	return l.entry(), true
}

// identify returns what may be published of an agent.
func identify(agent *ferry.Agent) (wire.Identity, error) {
	if agent == nil {
		return wire.Identity{}, fault.New(ferry.ErrInvalid, "the agent is nil")
	}
	if agent.Self().Err() != nil {
		return wire.Identity{}, errAgentClosed
	}
	ticket, err := wire.ParseTicket(agent.Ticket())
	if err == nil && ticket.Secret != "" {
		err = fault.New(ferry.ErrInvalid, "agent %q has made up its secret, and etcd is never told one: set the same Config.Secret on every agent", ticket.Name)
	}
	return ticket.Identity, err
}

var errAgentClosed = fault.New(ferry.ErrClosed, "the agent was closed")

// hostOnly says whether an agent has no address that another host could reach.
func hostOnly(id wire.Identity) bool {
	return !slices.ContainsFunc(id.Addresses, func(a wire.Address) bool {
		address, _ := netip.ParseAddrPort(a.Text)
		return a.Network == wire.TCP && !address.Addr().IsLoopback()
	})
}

const hostOnlyAdvice = `accepts from its own host only; for others set its Config.Listen, such as ":7400"`

func checkName(name string) error {
	switch {
	case name == "":
		return fault.New(ferry.ErrInvalid, "the name is empty")
	case len(name) > wire.MaxAgentName:
		return fault.New(ferry.ErrLimit, "a name of %d bytes, and the most is %d", len(name), wire.MaxAgentName)
	}
	return nil
}

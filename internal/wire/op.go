package wire

import (
	"fmt"
	"strings"
)

// Op is a direction, seen from the initiator or from a store.
type Op uint8

// The directions.
const (
	Read Op = iota + 1
	Write
)

func (op Op) String() string {
	switch op {
	case Read:
		return "read"
	case Write:
		return "write"
	}
	return fmt.Sprintf("op %d", op)
}

// Reverse is what happens to a transfer's local side.
func (op Op) Reverse() Op { return Read + Write - op }

// Prot is a set of rights.
type Prot uint8

// The rights.
const (
	LocalRead Prot = 1 << iota
	LocalWrite
	RemoteRead
	RemoteWrite
	AllRights = LocalRead | LocalWrite | RemoteRead | RemoteWrite
)

func (p Prot) String() string {
	var names []string
	for bit, name := range []string{"LocalRead", "LocalWrite", "RemoteRead", "RemoteWrite"} {
		if p&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "|")
}

// LocalRight is what op needs of its local regions.
func (op Op) LocalRight() Prot {
	if op == Read {
		return LocalWrite
	}
	return LocalRead
}

// RemoteRight is what op needs of its remote regions.
func (op Op) RemoteRight() Prot {
	if op == Read {
		return RemoteRead
	}
	return RemoteWrite
}

// Package nixl is the engine of Python's ferry.nixl, on Linux. It maps NIXL's addresses, agent names
// and metadata onto keys and sessions.
package nixl

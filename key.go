package ferry

import "github.com/ferry/ferry/internal/wire"

// A Key names a region and gives the right to reach it. It is small and comparable, so it can be a
// map's key, and it outlives sessions. The zero Key names no region.
type Key struct {
	_   struct{}
	key wire.Key
}

// Compare orders keys totally. It returns 0 exactly when they are ==, and so interchangeable.
func (k Key) Compare(other Key) int { return k.key.Compare(other.key) }

// Size returns the region's size in bytes.
func (k Key) Size() int64 { return k.key.Size }

// Prot returns the region's protections.
func (k Key) Prot() Prot { return Prot(k.key.Prot) }

// Span returns the whole region as one block.
func (k Key) Span() Span { return Span{Key: k, Len: k.Size()} }

// String abbreviates the key for logs. Unlike [Key.MarshalText], it gives no access to the region.
func (k Key) String() string { return k.key.String() }

// MarshalBinary returns the key's versioned binary form.
func (k Key) MarshalBinary() ([]byte, error) { return k.key.Binary(), nil }

// MarshalText returns the key as one word.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.key.Text()), nil }

// UnmarshalBinary reads what [Key.MarshalBinary] gave. On an error the key is unchanged.
func (k *Key) UnmarshalBinary(data []byte) error { return k.set(wire.ParseKey(data)) }

// UnmarshalText reads what [Key.MarshalText] gave, with any white space around it. On an error the
// key is unchanged.
func (k *Key) UnmarshalText(text []byte) error { return k.set(wire.ParseKeyText(string(text))) }

func (k *Key) set(key wire.Key, err error) error {
	if err == nil {
		k.key = key
	}
	return wrap("read key", err)
}

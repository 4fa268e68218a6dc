package wire

import (
	"bytes"
	"cmp"
	"encoding/base32"
	"fmt"
	"strings"
)

// Kind says what holds a region's bytes.
type Kind uint8

// The kinds. A symmetric key is equal on agents whose regions differ in kind, so it has Unstated.
const (
	Unstated Kind = iota
	// Shared is memory from Alloc.
	Shared
	// Private is memory from Register.
	Private
	// Staged is a store.
	Staged
	// OnGPU is a GPU's memory.
	OnGPU
)

// MaxGPUs bounds a GPU's number.
const MaxGPUs = 64

// MaxSize bounds a key's size, so that an offset plus a length never overflows.
const MaxSize = 1 << 62

// Key names a region. Its owner compares all of it, so a key with any field changed is stale.
type Key struct {
	ID   [16]byte
	Size int64
	Prot Prot
	// Kind lets a route be estimated before the owner has been asked.
	Kind Kind
}

const (
	keyVersion = 1
	keySize    = 16 + 8 + 1 + 1
	keyPrefix  = "key"
)

// wordEncoding makes words that a double click selects and a shell leaves alone.
var wordEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

func encodeWord(prefix string, b []byte) string {
	return prefix + strings.ToLower(wordEncoding.EncodeToString(b))
}

func decodeWord(prefix, word string) ([]byte, bool) {
	rest, ok := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(word)), strings.ToUpper(prefix))
	b, err := wordEncoding.DecodeString(rest)
	return b, ok && err == nil
}

// Compare orders keys by every field.
func (k Key) Compare(other Key) int {
	return cmp.Or(bytes.Compare(k.ID[:], other.ID[:]), cmp.Compare(k.Size, other.Size),
		cmp.Compare(k.Prot, other.Prot), cmp.Compare(k.Kind, other.Kind))
}

// String shows too little of the key to use it.
func (k Key) String() string { return fmt.Sprintf("key %x (%d bytes)", k.ID[:4], k.Size) }

// Key appends a key.
func (e *Encoder) Key(k Key) {
	e.Raw(k.ID[:])
	e.I64(k.Size)
	e.U8(uint8(k.Prot))
	e.U8(uint8(k.Kind))
}

// Key reads a key.
func (d *Decoder) Key() (k Key) {
	d.Raw(k.ID[:])
	k.Size, k.Prot, k.Kind = d.I64(), Prot(d.U8()), Kind(d.U8())
	return k
}

// Check refuses a key from outside that no agent of this release can have made.
func (k Key) Check() error {
	switch {
	case k.Size < 0 || k.Size > MaxSize:
		return Malformed("the key is damaged")
	case k.Prot&^AllRights != 0:
		return Malformed("the key has unknown rights %#x: it is from a newer ferry, or damaged", uint8(k.Prot&^AllRights))
	}
	return nil
}

// Binary is the form that users store.
func (k Key) Binary() []byte {
	e := Encoder{keyVersion}
	e.Key(k)
	return e
}

// Text is the binary form as one word.
func (k Key) Text() string { return encodeWord(keyPrefix, k.Binary()) }

// ParseKey reads the binary form.
func ParseKey(b []byte) (Key, error) {
	if len(b) > 0 && b[0] != keyVersion {
		return Key{}, Malformed("the key has version %d, or is no key, and this ferry reads version %d", b[0], keyVersion)
	}
	if len(b) != 1+keySize {
		return Key{}, Malformed("a key has %d bytes, not %d", 1+keySize, len(b))
	}
	d := Decode(b[1:])
	k := d.Key()
	return k, k.Check()
}

// ParseKeyText reads the text form.
func ParseKeyText(text string) (Key, error) {
	b, ok := decodeWord(keyPrefix, text)
	if !ok {
		return Key{}, Malformed("not a ferry key, which is one word that starts with %q", keyPrefix)
	}
	return ParseKey(b)
}

//go:build linux

package main

// #include "private.h"
import "C"

import (
	"context"
	"unsafe"

	"github.com/ferry/ferry"
)

func keyBytes(k *C.ferry_key) []byte { return unsafe.Slice((*byte)(&k.bytes[0]), len(k.bytes)) }

func keyOf(k *C.ferry_key) (key ferry.Key) {
	if need(k, "the key").length == 0 {
		return key
	}
	if err := key.UnmarshalBinary(keyBytes(k)[:min(int(k.length), len(k.bytes))]); err != nil {
		panic(refusal{err})
	}
	return key
}

func giveKey(out *C.ferry_key, key ferry.Key, err error) error {
	if err != nil {
		return err
	}
	form, err := key.MarshalBinary()
	*need(out, "key") = C.ferry_key{}
	out.length = C.uint8_t(copy(keyBytes(out), form))
	return err
}

//export goferry_key_describe
func goferry_key_describe(k *C.ferry_key, size *C.int64_t, prot *C.uint32_t) C.ferry_status {
	return guard(func() error {
		key := keyOf(k)
		*need(size, "size"), *need(prot, "prot") = C.int64_t(key.Size()), C.uint32_t(key.Prot())
		return nil
	})
}

//export goferry_key_compare
func goferry_key_compare(a, b *C.ferry_key, order *C.int) C.ferry_status {
	return guard(func() error {
		*need(order, "order") = C.int(keyOf(a).Compare(keyOf(b)))
		return nil
	})
}

//export goferry_key_to_text
func goferry_key_to_text(k *C.ferry_key, out **C.char) C.ferry_status {
	return guard(func() error {
		text, err := keyOf(k).MarshalText()
		if err != nil {
			return err
		}
		return giveText(out, string(text))
	})
}

//export goferry_key_from_text
func goferry_key_from_text(text *C.char, out *C.ferry_key) C.ferry_status {
	return guard(func() error {
		var key ferry.Key
		err := key.UnmarshalText([]byte(needText(text, "the text")))
		return giveKey(out, key, err)
	})
}

//export goferry_lookup
func goferry_lookup(h C.ferry_peer, name *C.char, out *C.ferry_key, r *C.ferry_pending) C.ferry_status {
	return begin(r, func(ctx context.Context) (func() error, error) {
		p, name, out := peerOf(h), needText(name, "the name"), need(out, "key")
		return func() error {
			key, err := p.Lookup(ctx, name)
			return giveKey(out, key, err)
		}, nil
	})
}

package ferry_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ferry/ferry"
)

// variedKeys returns distinct keys of every kind, the zero one among them.
func variedKeys(t *testing.T) []ferry.Key {
	agent, keep := newAgent(t, ferry.Config{}), keeper(t)
	keys, buffer := []ferry.Key{{}}, make([]byte, 64)
	for i := range 8 {
		options := &ferry.RegionOptions{Prot: ferry.Prot(i)}
		keys = append(keys,
			keep(agent.Alloc(int64(i), options)).Key(),
			keep(agent.Register(buffer, nil)).Key(),
			keep(agent.Register(buffer, &ferry.RegionOptions{Name: strings.Repeat("n", i+1), Symmetric: true})).Key(),
			keyOfSize(t, agent, 1<<(55+i)))
	}
	return keys
}

func TestKeysSortAndDeduplicate(t *testing.T) {
	keys := variedKeys(t)
	sorted := slices.Concat(keys, keys, keys)
	slices.SortFunc(sorted, ferry.Key.Compare)
	if sorted = slices.Compact(sorted); len(sorted) != len(keys) {
		t.Fatalf("%d distinct keys compact to %d", len(keys), len(sorted))
	}
	for i, a := range sorted {
		for j, b := range sorted {
			if got := a.Compare(b); cmp.Compare(got, 0) != cmp.Compare(i, j) || (a == b) != (i == j) {
				t.Fatalf("keys %d and %d compare as %d, and == is %t", i, j, got, a == b)
			}
		}
	}
}

func TestKeysSurviveMarshalling(t *testing.T) {
	numbers := map[ferry.Key]int{}
	for i, key := range variedKeys(t) {
		numbers[key] = i
		data, err := key.MarshalBinary()
		must(t, err)
		text, err := key.MarshalText()
		must(t, err)
		var fromData, fromText, fromPadded ferry.Key
		must(t, fromData.UnmarshalBinary(data))
		must(t, fromText.UnmarshalText(text))
		must(t, fromPadded.UnmarshalText([]byte(" \t"+string(text)+"\r\n")))
		if fromData != key || fromText != key || fromPadded != key || len(bytes.Fields(text)) != 1 {
			t.Fatalf("%v, as %q, comes back as %v, %v and %v", key, text, fromData, fromText, fromPadded)
		}
	}

	encoded, err := json.Marshal(numbers)
	must(t, err)
	var decoded map[ferry.Key]int
	must(t, json.Unmarshal(encoded, &decoded))
	if !maps.Equal(decoded, numbers) {
		t.Fatalf("JSON turns %v into %v", numbers, decoded)
	}
}

func TestAKeyWithUnknownRightsMayBeFromANewerFerry(t *testing.T) {
	key := keyOfSize(t, newAgent(t, ferry.Config{}), 1000)
	data, err := key.MarshalBinary()
	must(t, err)
	const rights = 1 + 16 + 8
	data[rights] |= 0x10
	if err := key.UnmarshalBinary(data); !errors.Is(err, ferry.ErrInvalid) || !strings.Contains(err.Error(), "newer ferry") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedKeysAreInvalid(t *testing.T) {
	good := keyOfSize(t, newAgent(t, ferry.Config{}), 1000)
	data, err := good.MarshalBinary()
	must(t, err)
	text, err := good.MarshalText()
	must(t, err)
	refuses := func(unmarshal func(*ferry.Key, []byte) error, damaged []byte) {
		t.Helper()
		key := good
		if err := unmarshal(&key, damaged); !errors.Is(err, ferry.ErrInvalid) || key != good {
			t.Errorf("%.60q gives error %v and leaves %v", damaged, err, key)
		}
	}

	for cut := range len(data) {
		refuses((*ferry.Key).UnmarshalBinary, data[:cut])
	}
	for _, damaged := range [][]byte{
		append(slices.Clone(data), 0),
		append([]byte{data[0] + 1}, data[1:]...),
		append([]byte{data[0]}, bytes.Repeat([]byte{0xFF}, len(data)-1)...),
		text,
	} {
		refuses((*ferry.Key).UnmarshalBinary, damaged)
	}

	for cut := range len(text) {
		refuses((*ferry.Key).UnmarshalText, text[:cut])
	}
	word := string(text)
	for _, damaged := range []string{
		word[1:], word + word, word[:9] + " " + word[9:], word[:9] + "!" + word[10:], string(data), good.String(),
		strings.Repeat("a", 1<<20),
	} {
		refuses((*ferry.Key).UnmarshalText, []byte(damaged))
	}
}

func TestAKeyDescribesItsRegion(t *testing.T) {
	agent, keep := newAgent(t, ferry.Config{}), keeper(t)
	key := keep(agent.Alloc(77, &ferry.RegionOptions{Prot: ferry.RemoteRead})).Key()
	if key.Size() != 77 || key.Prot() != ferry.RemoteRead || key.Span() != (ferry.Span{Key: key, Len: 77}) {
		t.Errorf("got size %d, rights %04b and span %+v", key.Size(), key.Prot(), key.Span())
	}
	allFour := ferry.LocalRead | ferry.LocalWrite | ferry.RemoteRead | ferry.RemoteWrite
	if got := keep(agent.Alloc(1, &ferry.RegionOptions{})).Key().Prot(); got != allFour {
		t.Errorf("the default rights are %04b", got)
	}
}

func TestSymmetricKeysFollowFromNameSizeAndRights(t *testing.T) {
	allFour := ferry.LocalRead | ferry.LocalWrite | ferry.RemoteRead | ferry.RemoteWrite
	registered := func(name string, size int, prot ferry.Prot, symmetric bool) ferry.Key {
		options := &ferry.RegionOptions{Name: name, Prot: prot, Symmetric: symmetric}
		return keeper(t)(anotherAgent(t, ferry.Config{}).Register(make([]byte, size), options)).Key()
	}
	key := keeper(t)(newAgent(t, ferry.Config{}).Alloc(64, &ferry.RegionOptions{Name: "kv", Symmetric: true})).Key()
	if same := registered("kv", 64, allFour, true); same != key {
		t.Errorf("got %v and %v", key, same)
	}
	for i, other := range []ferry.Key{
		registered("kw", 64, 0, true), registered("kv", 65, 0, true),
		registered("kv", 64, ferry.RemoteRead, true), registered("kv", 64, 0, false),
	} {
		if other == key {
			t.Errorf("variant %d has the same key", i)
		}
	}
}

package fst

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// Entry is a key and its value.
type Entry struct {
	Key   string
	Value uint64
}

// Build encodes entries that are in strictly ascending order of key. It writes a plain trie: sharing the
// endings of words would save little and cost most of the time.
func Build(entries []Entry) []byte {
	keys, values := make([]string, len(entries)), make([]uint64, len(entries))
	for i, entry := range entries {
		keys[i], values[i] = entry.Key, entry.Value
	}
	return build(keys, values)
}

// Numbered is Build for keys whose values are their places.
func Numbered(keys []string) []byte { return build(keys, nil) }

func build(keys []string, values []uint64) []byte {
	b := builder{keys: keys, values: values, data: make([]byte, headerSize, headerSize+8*len(keys))}
	b.data[0] = version
	root := b.branch(0, len(keys), 0)
	b.data = binary.LittleEndian.AppendUint64(b.data, uint64(len(keys)))
	b.data = binary.LittleEndian.AppendUint64(b.data, uint64(root))
	return binary.LittleEndian.AppendUint32(b.data, checksum(b.data))
}

type builder struct {
	keys   []string
	values []uint64 // nil if they are the keys' places
	data   []byte
	edges  []edge // of the nodes under way, the innermost last
}

func (b *builder) value(i int) uint64 {
	if b.values == nil {
		return uint64(i)
	}
	return b.values[i]
}

type edge struct {
	label  byte
	output uint64
	target int
}

// branch writes the node for a range of keys that share their first depth bytes, and returns its address. A value
// goes on the first edge that only its key takes.
func (b *builder) branch(from, to, depth int) int {
	var final *Entry
	if from < to && len(b.keys[from]) == depth {
		final, from = &Entry{Value: b.value(from)}, from+1
	}
	outer := len(b.edges)
	for from < to {
		first, end := b.keys[from], from+1
		for end < to && b.keys[end][depth] == first[depth] {
			end++
		}
		e, shared := edge{label: first[depth]}, len(first)
		if end-from == 1 {
			e.output = b.value(from)
		} else {
			last := b.keys[end-1]
			for shared = depth; shared < len(first) && first[shared] == last[shared]; {
				shared++
			}
			e.target = b.branch(from, end, shared)
		}
		e.target = b.chain(first[depth+1:shared], e.target)
		b.edges, from = append(b.edges, e), end
	}
	b.general(b.edges[outer:], final)
	b.edges = b.edges[:outer]
	return len(b.data) - 1
}

// chain writes nodes of one edge each that lead to target: the last node written, or 0.
func (b *builder) chain(labels string, target int) int {
	for i := len(labels) - 1; i >= 0; i-- {
		state := byte(stateNext)
		if target == 0 {
			b.data, state = append(b.data, 0, 1<<4), stateSingle
		}
		common := byte(strings.IndexByte(commonLabels, labels[i]) + 1)
		if common == 0 {
			b.data = append(b.data, labels[i])
		}
		b.data = append(b.data, state|common)
		target = len(b.data) - 1
	}
	return target
}

func (b *builder) general(edges []edge, final *Entry) {
	start := len(b.data)
	deltaOf := func(e edge) uint64 {
		if e.target == 0 {
			return 0
		}
		return uint64(start - e.target)
	}
	var state byte
	var deltas, outputs uint64
	if final != nil {
		state, outputs = stateFinal, final.Value
	}
	for _, e := range edges {
		deltas, outputs = deltas|deltaOf(e)|1, outputs|e.output
	}
	deltaWidth, outputWidth := (bits.Len64(deltas)+7)/8, (bits.Len64(outputs)+7)/8
	if final != nil {
		b.number(final.Value, outputWidth)
	}
	for _, e := range slices.Backward(edges) {
		b.number(e.output, outputWidth)
	}
	for _, e := range slices.Backward(edges) {
		b.number(deltaOf(e), deltaWidth)
	}
	b.labels(edges)
	b.data = append(b.data, byte(deltaWidth<<4|outputWidth))
	switch count := len(edges); {
	case count == 256:
		b.data = append(b.data, 1, state)
	case count == 0 || count > stateLow:
		b.data = append(b.data, byte(count), state)
	default:
		b.data = append(b.data, state|byte(count))
	}
}

func (b *builder) labels(edges []edge) {
	for _, e := range slices.Backward(edges) {
		b.data = append(b.data, e.label)
	}
	if len(edges) > tableAbove {
		table := slices.Repeat([]byte{0xFF}, 256)
		for i, e := range edges {
			table[e.label] = byte(i)
		}
		b.data = append(b.data, table...)
	}
}

func (b *builder) number(value uint64, width int) {
	b.data = binary.LittleEndian.AppendUint64(b.data, value)[:len(b.data)+width]
}

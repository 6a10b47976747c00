package unzstd

import (
	"slices"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

// After its literals, a block has sequences:
//
//	count | tables | bits, read backwards: the first states, then each sequence's extra bits and moves

// sequence is so many literals to copy, and then so many bytes from so far back. The assembly knows this layout.
type sequence struct{ literals, match, offset uint32 }

// So many sequences are read, and then carried out. If the two took turns, each load of a state would wait for the
// copies before it, on a CPU that has speculative store bypass off.
const batchSize = 256

// runSequences carries out those in data[start:], whose bits must fill their stream exactly.
func (d *decoder) runSequences(w *writer, data []byte, start int) bool {
	count, start := countOf(data, start)
	if count == 0 {
		return start == len(data)
	}
	start, ok := d.tables.choose(data, start)
	s, marked := streamOf(data, start, len(data))
	if !ok || !marked {
		return false
	}
	var states [3]uint32
	word := below(data, s.at)
	for i, used := range d.tables.used {
		states[i], word = take(word, uint8(used.log))
		states[i], s.at = states[i]+uint32(used.first), s.at-used.log
	}
	for count > 0 && ok {
		batch := d.batch[:min(count, batchSize)]
		count -= len(batch)
		s.at = d.read(batch, &states, data, s, count == 0)
		ok = s.at >= s.start && (len(w.out) <= d.window || within(batch, d.window)) && w.run(batch)
	}
	return ok && s.at == s.start
}

// countOf reads a number of one to three bytes, and returns where it ends.
func countOf(data []byte, start int) (count, end int) {
	var number [3]byte
	copy(number[:], data[start:])
	switch first := int(number[0]); {
	case first < 128:
		return first, start + 1
	case first < 255:
		return (first-128)<<8 | int(number[1]), start + 2
	}
	return 0x7F00 + int(number[1]) + int(number[2])<<8, start + 3
}

func within(batch []sequence, window int) bool {
	return !slices.ContainsFunc(batch, func(s sequence) bool { return int(s.offset) > window })
}

// read fills a batch, and returns how far the stream has been read, which is below its start if it is damaged.
// The last sequence of a block moves no state.
func (d *decoder) read(batch []sequence, states *[3]uint32, data []byte, s stream, last bool) (at int) {
	const mostExtraBits = 56
	all, at, moving := &d.tables.states, s.at, len(batch)
	if last {
		moving--
	}
	if cpu.AVX2 && moving > 0 {
		at = readSequences(&batch[0].literals, moving, (*uint64)(&all[0]), &states[0], &d.recent[0], &data[0], at)
		batch, moving = batch[moving:], 0
	}
	for i := range batch {
		l, o, m := all[states[literalsTable]%allStates], all[states[offsetsTable]%allStates], all[states[matchesTable]%allStates]
		extra := int(l.extra() + o.extra() + m.extra())
		if at-extra < s.start || extra > mostExtraBits {
			return -1
		}
		offset, word := take(below(data, at), o.extra())
		match, word := take(word, m.extra())
		literals, _ := take(word, l.extra())
		literals, at = literals+l.least(), at-extra
		batch[i] = sequence{literals, match + m.least(), d.resolve(offset+o.least(), literals)}
		if i < moving {
			toL, word := take(below(data, at), l.move())
			toM, word := take(word, m.move())
			toO, _ := take(word, o.move())
			states[literalsTable], states[offsetsTable], states[matchesTable] = l.next()+toL, o.next()+toO, m.next()+toM
			at -= int(l.move() + m.move() + o.move())
		}
	}
	return at
}

// resolve returns the offset that a value stands for, which becomes the most recent. Damage can make it 0.
func (d *decoder) resolve(value, literals uint32) (offset uint32) {
	r := &d.recent
	switch value + 1 - min(literals, 1) {
	case 1:
	case 2:
		r[0], r[1] = r[1], r[0]
	case 3:
		r[0], r[1], r[2] = r[2], r[0], r[1]
	case 4:
		r[0], r[1], r[2] = r[0]-1, r[0], r[1]
	default:
		r[0], r[1], r[2] = value-recentOffsets, r[0], r[1]
	}
	return r[0]
}

// writer is a frame's content up to the end of a block, and the block's literals that are left.
type writer struct {
	out      []byte
	made     int
	literals []byte
}

// run carries out sequences. The assembly stops at one that is damaged, or that leaves it no slack.
func (w *writer) run(batch []sequence) bool {
	out, made, literals := w.out, w.made, w.literals
	roomy := min(len(out), cap(out)-slack)
	if cpu.AVX2 && made < roomy {
		var done, used int
		done, made, used = copySequences(&out[0], made, roomy, unsafe.SliceData(literals), len(literals), &batch[0].literals, len(batch))
		batch, literals = batch[done:], literals[used:]
	}
	for _, s := range batch {
		middle := made + int(s.literals)
		source, end := middle-int(s.offset), middle+int(s.match)
		if end > len(out) || int(s.literals) > len(literals) || source < 0 || source == middle {
			return false
		}
		if end <= roomy && s.literals <= slack && s.match <= min(s.offset, slack) {
			mem.Move32(out[made:][:slack], literals[:slack])
			mem.Move32(out[middle:][:slack], out[source:][:slack])
		} else {
			copy(out[made:middle], literals)
			for at := middle; at < end; { // What has been copied can be copied again.
				at += copy(out[at:end], out[source:at])
			}
		}
		made, literals = end, literals[s.literals:]
	}
	w.made, w.literals = made, literals
	return true
}

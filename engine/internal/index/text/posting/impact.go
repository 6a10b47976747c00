package posting

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

// impact is the frequency of a token in a document, and the document's length.
type impact struct{ frequency, length uint32 }

// frontier collects impacts, to find those that no other beats with a frequency as high and a length as low.
// The best score is among them whatever the mean length.
type frontier struct {
	shortness [64]uint32 // by frequency, the complement of the lowest length
	seen      uint64
	frequent  []impact // beyond the table
	best      []impact
	others    [BlockSize]impact // room for addBlock
}

func (f *frontier) add(frequency, length uint32) {
	if frequency < uint32(len(f.shortness)) {
		f.shortness[frequency] = max(f.shortness[frequency], ^length)
		f.seen |= 1 << frequency
	} else {
		f.frequent = append(f.frequent, impact{frequency, length})
	}
}

func (f *frontier) isEmpty() bool { return f.seen == 0 && len(f.frequent) == 0 }

func (f *frontier) addBlock(frequencies, lengths []uint32) {
	// Most frequencies are 1. Keeping those out of the table saves a chain of loads that wait for stores.
	var once uint32
	others, count := &f.others, 0
	for i, frequency := range frequencies {
		length := lengths[i]
		others[count%BlockSize] = impact{frequency, length}
		shortness, step := ^length, 0
		if frequency != 1 {
			shortness, step = 0, 1
		}
		once, count = max(once, shortness), count+step
	}
	if count < len(frequencies) {
		f.add(1, ^once)
	}
	for _, other := range others[:count] {
		f.add(other.frequency, other.length)
	}
}

// take returns the unbeaten impacts by falling frequency, valid until its next call, and starts afresh.
func (f *frontier) take() []impact {
	f.best = f.best[:0]
	keep := func(candidate impact) {
		if len(f.best) == 0 || candidate.length < f.best[len(f.best)-1].length {
			f.best = append(f.best, candidate)
		}
	}
	if len(f.frequent) > 1 {
		slices.SortFunc(f.frequent, func(x, y impact) int {
			return cmp.Or(cmp.Compare(y.frequency, x.frequency), cmp.Compare(x.length, y.length))
		})
	}
	for _, candidate := range f.frequent {
		keep(candidate)
	}
	for f.frequent = f.frequent[:0]; f.seen != 0; {
		frequency := uint32(bits.Len64(f.seen) - 1)
		keep(impact{frequency, ^f.shortness[frequency]})
		f.shortness[frequency] = 0
		f.seen &^= 1 << frequency
	}
	return f.best
}

func bestWeight(impacts []impact, meanLength float32) (best float32) {
	for _, i := range impacts {
		best = max(best, Weight(i.frequency, i.length, meanLength))
	}
	return best
}

// lengthCode rounds a length down to four significant bits.
func lengthCode(length uint32) uint32 {
	if length < 8 {
		return length
	}
	shift := uint32(bits.Len32(length) - 4)
	return length>>shift&7 | (shift+1)<<3
}

// appendImpacts encodes what frontier.take gave, as the bounds by which pylance skips blocks.
//
//	varint last document | varint count | count * (varint (frequency step - 1)<<1 | x | code step if x)
//
// Steps go by rising frequency from (0, 0). Without x the code's step is 1.
func appendImpacts(out []byte, lastDocument uint32, impacts []impact) []byte {
	// Rounding may give an impact the code of a more frequent one, which then beats it.
	beaten := func(i int) bool { return i > 0 && lengthCode(impacts[i].length) == lengthCode(impacts[i-1].length) }
	count := 0
	for i := range impacts {
		if !beaten(i) {
			count++
		}
	}
	out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(lastDocument)), uint64(count))
	var frequency, code uint32
	for i, next := range slices.Backward(impacts) {
		if beaten(i) {
			continue
		}
		step := uint64(next.frequency-frequency-1) << 1
		if codeStep := lengthCode(next.length) - code; codeStep == 1 {
			out = binary.AppendUvarint(out, step)
		} else {
			out = append(binary.AppendUvarint(out, step|1), byte(codeStep))
		}
		frequency, code = next.frequency, lengthCode(next.length)
	}
	return out
}
